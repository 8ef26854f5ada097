#include "api/net/ssh_forward.h"

#include <event2/buffer.h>
#include <openssl/evp.h>

#include "api/auth/withdrawal.h"
#include "api/http/acceptor.h"
#include "api/http/tls_socket.h"
#include "api/net/splice.h"
#include "api/net/tunnel.h"
#include "api/sandbox/agent_call.h"
#include "api/sandbox/sandbox.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define LOGINS_MAX 64
#define LINGER_SECONDS 10
#define MESSAGE_DISCONNECT 1
#define SERVICE_NOT_AVAILABLE 7

struct ssh_forward {
	LIST_ENTRY(ssh_forward) link;
	struct daemon *daemon;
	char id[MACHINE_ID_SIZE];
	uint16_t port;
	struct acceptor *acceptor;
	LIST_HEAD(, login) logins;
	unsigned login_count;
};

struct login {
	LIST_ENTRY(login) link;
	struct ssh_forward *forward;
	struct bufferevent *client, *tunnel; /* until the splice has them */
	struct splice *splice;
};

static void end_login(void *context)
{
	struct login *login = context;

	if (login->splice)
		splice_free(login->splice);
	if (login->client)
		bufferevent_free(login->client);
	if (login->tunnel)
		bufferevent_free(login->tunnel);
	login->forward->login_count--;
	LIST_REMOVE(login, link);
	free(login);
}

static void on_refused_client_gone(struct bufferevent *client, short what, void *login)
{
	end_login(login);
}

static void on_refusal_sent(struct bufferevent *client, void *login)
{
	socket_end_output(client);
}

/* Closing on unread bytes could destroy the refusal, so a client's first packets are waited for. */
static void on_refused_client_talks(struct bufferevent *client, void *login)
{
	if (evbuffer_get_length(bufferevent_get_input(client)) > 16 * KIB)
		end_login(login);
}

/* As SSH's own message for that (RFC 4253, 11.1), which clients print. */
static void refuse(struct login *login, const char *why)
{
	const struct timeval linger = { .tv_sec = LINGER_SECONDS };
	autobuffer struct buffer packet = { 0 }, out = { 0 };
	static const char padding[16];

	buffer_append(&packet, (char[]){ 0, MESSAGE_DISCONNECT }, 2);
	ssh_put_number(&packet, SERVICE_NOT_AVAILABLE);
	ssh_put_text(&packet, why);
	ssh_put_text(&packet, ""); /* language */
	packet.data[0] = 4 + (8 - packet.len % 8) % 8;
	buffer_append(&packet, padding, packet.data[0]);
	buffer_printf(&out, "SSH-2.0-Sandboxer\r\n");
	ssh_put_string(&out, packet.data, packet.len);

	if (login->tunnel)
		bufferevent_free(login->tunnel);
	login->tunnel = NULL;
	bufferevent_write(login->client, out.data, out.len);
	bufferevent_setcb(login->client, on_refused_client_talks, on_refusal_sent,
			  on_refused_client_gone, login);
	bufferevent_set_timeouts(login->client, &linger, &linger);
	bufferevent_enable(login->client, EV_READ);
}

static void on_tunnel_answer(struct bufferevent *tunnel, void *context)
{
	struct login *login = context;
	struct error err;
	int result = tunnel_take_answer(tunnel, &err);

	if (result < 0)
		refuse(login, err.text);
	if (result <= 0)
		return;
	login->splice = splice_new(login->client, tunnel, end_login, login);
	login->client = login->tunnel = NULL;
}

static void on_tunnel_broken(struct bufferevent *tunnel, short what, void *login)
{
	refuse(login, "the sandbox did not answer");
}

static void on_client(void *context, int fd, const struct sockaddr *peer)
{
	struct ssh_forward *forward = context;
	struct daemon *daemon = forward->daemon;
	struct error ignored;

	if (forward->login_count == LOGINS_MAX) {
		close(fd);
		return;
	}

	struct login *login = xcalloc(1, sizeof(*login));

	login->forward = forward;
	login->client = bufferevent_socket_new(daemon->base, fd, BEV_OPT_CLOSE_ON_FREE);
	LIST_INSERT_HEAD(&forward->logins, login, link);
	forward->login_count++;
	if (withdrawals_block_ssh(daemon, forward->id) && sandbox_is_ready(daemon, forward->id)) {
		refuse(login, "a revoked key is being removed from the sandbox; try again shortly");
		return;
	}
	/* Nobody has shown a key yet, so this wakes nothing. */
	if (!sandbox_is_ready(daemon, forward->id) ||
	    !(login->tunnel = tunnel_open(daemon->base, forward->id, TUNNEL_TO_SSH, &ignored))) {
		refuse(login, "the sandbox is not running; 'sbx resume' starts it");
		return;
	}
	bufferevent_setcb(login->tunnel, on_tunnel_answer, NULL, on_tunnel_broken, login);
	bufferevent_set_timeouts(login->tunnel,
				 &(struct timeval){ .tv_sec = AGENT_TIMEOUT_MS / 1000 }, NULL);
}

/* In turn, so that a port which was just given up is the last to be used again. */
static int listen_on_free_port(struct daemon *daemon, struct endpoint *endpoint)
{
	const struct endpoint *range = &daemon->setup->ssh;
	unsigned count = range->last_port - range->port + 1;
	struct error err = { .code = EADDRINUSE };
	int fd = -1;

	for (unsigned tries = 0; fd < 0 && err.code == EADDRINUSE && tries < count; tries++) {
		unsigned index = daemon->next_ssh_port++ % count;

		endpoint->port = range->port + index;
		if (!(daemon->ssh_ports_taken[endpoint->port / 8] & BIT(endpoint->port % 8)))
			fd = endpoint_listen(endpoint, &err);
	}
	return fd;
}

void ssh_forward_open(struct daemon *daemon, struct sandbox_row *row)
{
	struct endpoint endpoint = daemon->setup->ssh;
	struct error ignored;
	int fd = -1;

	if (endpoint.port && !row->ssh_port) {
		fd = listen_on_free_port(daemon, &endpoint);
	} else if (endpoint.port && row->ssh_port >= endpoint.port &&
		   row->ssh_port <= endpoint.last_port) {
		endpoint.port = row->ssh_port;
		fd = endpoint_listen(&endpoint, &ignored);
	}
	row->ssh_port = fd < 0 ? 0 : endpoint.port;
	if (fd < 0)
		return;

	struct ssh_forward *forward = xcalloc(1, sizeof(*forward));

	forward->daemon = daemon;
	forward->port = endpoint.port;
	memcpy(forward->id, row->id, MACHINE_ID_SIZE);
	forward->acceptor = acceptor_new(daemon->base, fd, on_client, forward);
	daemon->ssh_ports_taken[forward->port / 8] |= BIT(forward->port % 8);
	LIST_INSERT_HEAD(&daemon->ssh_forwards, forward, link);
}

void ssh_forward_restore(struct daemon *daemon, const char *id)
{
	autorow struct sandbox_row row = { 0 };
	struct error ignored;

	if (sandbox_rows_get(daemon->db, id, &row, &ignored) <= 0 || row.ephemeral ||
	    row.state == SANDBOX_CREATING)
		return;

	uint16_t before = row.ssh_port;

	ssh_forward_open(daemon, &row);
	if (before && !row.ssh_port)
		ssh_forward_open(daemon, &row);
	if (row.ssh_port != before)
		sandbox_rows_update(daemon->db, &row, &ignored);
}

static struct ssh_forward *find(struct daemon *daemon, const char *id)
{
	struct ssh_forward *forward;

	LIST_FOREACH(forward, &daemon->ssh_forwards, link)
		if (text_equal(forward->id, id))
			break;
	return forward;
}

void ssh_forward_cut_logins(struct daemon *daemon, const char *id)
{
	struct ssh_forward *forward = find(daemon, id);

	while (forward && !LIST_EMPTY(&forward->logins))
		end_login(LIST_FIRST(&forward->logins));
}

void ssh_forward_close(struct daemon *daemon, const char *id)
{
	struct ssh_forward *forward = find(daemon, id);

	if (!forward)
		return;
	ssh_forward_cut_logins(daemon, id);
	acceptor_free(forward->acceptor);
	daemon->ssh_ports_taken[forward->port / 8] &= ~BIT(forward->port % 8);
	LIST_REMOVE(forward, link);
	free(forward);
}

/* A node that listens everywhere is reached by a name under its domain. */
json_t *ssh_endpoint_to_json(const struct daemon *daemon, const struct sandbox_row *row)
{
	const struct daemon_setup *setup = daemon->setup;
	struct endpoint endpoint = { setup->ssh.address, .port = row->ssh_port };
	char text[ENDPOINT_TEXT_SIZE];

	if (!row->ssh_port)
		return json_null();
	if (endpoint_is_wildcard(&endpoint) && !setup->emulated &&
	    !text_equal(setup->domain, DEFAULT_DOMAIN))
		return json_sprintf("ssh.%s:%u", setup->domain, row->ssh_port);
	return json_string(endpoint_format(&endpoint, text));
}

json_t *ssh_host_key_to_json(const struct sandbox_row *row)
{
	if (row->ephemeral)
		return json_null();

	EVP_PKEY *pair =
		EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, row->ssh_seed, SSH_KEY_SIZE);
	autobuffer struct buffer line = { 0 };
	uint8_t key[SSH_KEY_SIZE];

	if (pair && EVP_PKEY_get_raw_public_key(pair, key, &(size_t){ sizeof(key) }) == 1)
		ssh_format_public_key(&line, key);
	EVP_PKEY_free(pair);
	return line.len ? json_string(line.data) : json_null();
}
