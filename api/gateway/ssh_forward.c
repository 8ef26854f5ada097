#include "api/gateway/ssh_forward.h"

#include <event2/buffer.h>
#include <sys/resource.h>

#include "api/core/lifecycle/sandbox.h"
#include "api/gateway/peers/hand_over.h"
#include "api/gateway/peers/passage.h"
#include "api/http/acceptor.h"
#include "api/http/splice.h"
#include "api/http/tls_socket.h"
#include "api/node/node.h"

#define LOGINS_MAX 64
#define HOPS_MAX 4
#define UNREACHABLE "the sandbox cannot be reached at the moment; try again shortly"
#define LINGER_SECONDS 10
#define MESSAGE_DISCONNECT 1
#define SERVICE_NOT_AVAILABLE 7

struct ssh_forward {
	LIST_ENTRY(ssh_forward) link;
	struct core *core;
	char id[MACHINE_ID_SIZE];
	uint16_t port;
	struct acceptor *acceptor; /* NULL in a cluster, where it lasts only while it has logins */
	LIST_HEAD(, login) logins;
	unsigned login_count;
};

struct login {
	LIST_ENTRY(login) link;
	struct ssh_forward *forward;
	struct bufferevent *client, *tunnel; /* until the splice has them */
	struct splice *splice;
	struct waiter waiter;
	struct event *retry; /* while its sandbox is moving */
	struct passage *passage;
	unsigned hops, waits;
};

static LIST_HEAD(, ssh_forward) forwards;
static uint8_t ports_taken[(UINT16_MAX + 1) / 8];

static void end_login(void *context)
{
	struct login *login = context;

	waiter_cancel(&login->waiter);
	passage_close(login->passage);
	if (login->splice)
		splice_free(login->splice);
	if (login->client)
		bufferevent_free(login->client);
	if (login->tunnel)
		bufferevent_free(login->tunnel);
	if (login->retry)
		event_free(login->retry);
	LIST_REMOVE(login, link);
	if (!--login->forward->login_count && !login->forward->acceptor) {
		LIST_REMOVE(login->forward, link);
		free(login->forward);
	}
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

static void reach_sshd(struct waiter *waiter, const struct error *failure)
{
	struct login *login = container_of(waiter, struct login, waiter);
	const char *id = login->forward->id;
	struct core *core = login->forward->core;
	struct error ignored;

	if (sandbox_bars_ssh(core, id) && sandbox_is_ready(core, id)) {
		refuse(login, "a revoked key is being removed from the sandbox; try again shortly");
		return;
	}
	if (!sandbox_is_ready(core, id) ||
	    !(login->tunnel = tunnel_open(id, TUNNEL_TO_SSH, &ignored))) {
		refuse(login, "the sandbox is not running; resume it first");
		return;
	}
	bufferevent_setcb(login->tunnel, on_tunnel_answer, NULL, on_tunnel_broken, login);
	bufferevent_set_timeouts(login->tunnel,
				 &(struct timeval){ .tv_sec = AGENT_TIMEOUT_MS / 1000 }, NULL);
}

/* Nobody has shown a key yet, so this wakes only a sandbox that was stopped for being idle. */
static void log_in_here(struct login *login)
{
	if (!sandbox_wake(login->forward->core, login->forward->id, &login->waiter))
		reach_sshd(&login->waiter, NULL);
}

static void on_passage_open(void *context, bool is_open)
{
	struct login *login = context;
	struct passage *passage = login->passage;

	login->passage = NULL;
	if (!is_open) {
		passage_close(passage);
		refuse(login, UNREACHABLE);
		return;
	}
	passage_join(passage, login->client,
		     json_pack("{ss ss si}", "to", HAND_TO_SSH, "sandbox", login->forward->id,
			       "hops", login->hops + 1),
		     &(struct buffer){ 0 });
	login->client = NULL;
	end_login(login);
}

static void find_node(evutil_socket_t fd, short what, void *context)
{
	struct login *login = context;
	struct ssh_forward *forward = login->forward;
	const struct member *there;
	enum reach_way way = reach_sandbox_id(forward->core, forward->id, WAKE_IF_ASLEEP, &there,
					      &(struct error){ 0 });

	if (way == REACH_HERE) {
		log_in_here(login);
	} else if (way == REACH_LATER && login->waits++ < REACH_WAIT_MS / REACH_AGAIN_MS) {
		timer_set(login->retry, REACH_AGAIN_MS);
	} else if (way == REACH_THERE && login->hops < HOPS_MAX) {
		login->passage = passage_open(forward->core, there, on_passage_open, login);
	} else {
		refuse(login, UNREACHABLE);
	}
}

/* Takes the client over. */
static void begin_login(struct ssh_forward *forward, struct bufferevent *client, unsigned hops)
{
	if (forward->login_count == LOGINS_MAX) {
		bufferevent_free(client);
		return;
	}

	struct login *login = xcalloc(1, sizeof(*login));

	*login = (struct login){
		.forward = forward, client, .waiter.on_done = reach_sshd, .hops = hops
	};
	LIST_INSERT_HEAD(&forward->logins, login, link);
	forward->login_count++;
	if (!forward->core->cluster) {
		log_in_here(login);
		return;
	}
	bufferevent_disable(client, EV_READ);
	login->retry = timer_new(find_node, login);
	find_node(-1, 0, login);
}

static void on_client(void *forward, int fd, const struct sockaddr *peer)
{
	begin_login(forward, bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE), 0);
}

/* In turn, so that a port which was just given up is the last to be used again. */
static int listen_on_free_port(struct core *core, struct endpoint *endpoint)
{
	static unsigned next_port;
	const struct endpoint *range = &core->settings->ssh;
	unsigned count = range->last_port - range->port + 1;
	struct error err = { .code = EADDRINUSE };
	int fd = -1;

	for (unsigned tries = 0; fd < 0 && err.code == EADDRINUSE && tries < count; tries++) {
		unsigned index = next_port++ % count;

		endpoint->port = range->port + index;
		if (!(ports_taken[endpoint->port / 8] & BIT(endpoint->port % 8)))
			fd = endpoint_listen(endpoint, &err);
	}
	return fd;
}

void ssh_forward_open(struct core *core, struct sandbox_row *row)
{
	struct endpoint endpoint = core->settings->ssh;
	struct error ignored;
	int fd = -1;

	if (core->cluster) {
		row->ssh_port = row->ssh_port ?: reach_take_ssh_port(core, row->id);
		return;
	}
	if (endpoint.port && !row->ssh_port) {
		fd = listen_on_free_port(core, &endpoint);
	} else if (endpoint.port && row->ssh_port >= endpoint.port &&
		   row->ssh_port <= endpoint.last_port) {
		endpoint.port = row->ssh_port;
		fd = endpoint_listen(&endpoint, &ignored);
	}
	row->ssh_port = fd < 0 ? 0 : endpoint.port;
	if (fd < 0)
		return;

	struct ssh_forward *forward = xcalloc(1, sizeof(*forward));

	forward->core = core;
	forward->port = endpoint.port;
	memcpy(forward->id, row->id, MACHINE_ID_SIZE);
	forward->acceptor = acceptor_new(fd, on_client, forward);
	ports_taken[forward->port / 8] |= BIT(forward->port % 8);
	LIST_INSERT_HEAD(&forwards, forward, link);
}

static struct ssh_forward *find(const char *id)
{
	struct ssh_forward *forward;

	LIST_FOREACH(forward, &forwards, link)
		if (text_equal(forward->id, id))
			break;
	return forward;
}

void ssh_forward_cut_logins(const char *id)
{
	for (struct ssh_forward *forward; (forward = find(id)) && forward->login_count;)
		end_login(LIST_FIRST(&forward->logins));
}

void ssh_forward_close(const char *id)
{
	ssh_forward_cut_logins(id);

	struct ssh_forward *forward = find(id);

	if (!forward)
		return;
	acceptor_free(forward->acceptor);
	ports_taken[forward->port / 8] &= ~BIT(forward->port % 8);
	LIST_REMOVE(forward, link);
	free(forward);
}

void ssh_forward_take_over(struct core *core, const char *id, struct bufferevent *client,
			   unsigned hops)
{
	struct ssh_forward *forward = find(id);

	if (!forward) {
		forward = xcalloc(1, sizeof(*forward));
		forward->core = core;
		copy_text(forward->id, id);
		LIST_INSERT_HEAD(&forwards, forward, link);
	}
	begin_login(forward, client, hops);
}

static void on_any_client(void *core, int fd, const struct sockaddr *peer)
{
	struct sockaddr_in6 own = { 0 }; /* the port has the same place in IPv4 */
	char id[MACHINE_ID_SIZE];

	getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	if (reach_find_ssh_port(core, ntohs(own.sin6_port), id, &(struct error){ 0 }) > 0)
		ssh_forward_take_over(
			core, id, bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE),
			0);
	else
		close(fd);
}

void ssh_forward_listen_for_all(struct core *core)
{
	struct endpoint endpoint = core->settings->ssh;
	struct error err = { .text = "raise the limit on open files, or give fewer ports" };
	struct rlimit files = { 0 };

	/* The others are for guests and clients. */
	getrlimit(RLIMIT_NOFILE, &files);

	unsigned last = MIN(endpoint.last_port, endpoint.port + files.rlim_cur / 4);
	unsigned missing = endpoint.last_port - last;

	for (unsigned port = endpoint.port; port <= last; port++) {
		endpoint.port = port;

		int fd = endpoint_listen(&endpoint, &err);

		if (fd >= 0)
			acceptor_new(fd, on_any_client, core);
		missing += fd < 0;
	}
	if (missing)
		log_line("%u of the ports for SSH lead to no sandbox on this node: %s", missing,
			 err.text);
}
