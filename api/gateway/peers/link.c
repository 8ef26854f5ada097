#include "api/gateway/peers/link.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include "api/model/seal.h"

#define HEAD_SIZE 5
#define IDLE_SECONDS 30
#define IDLE_MAX 512
#define HANDSHAKE_SECONDS 5
#define IDENTITY "sandboxer node"

struct idle_link {
	LIST_ENTRY(idle_link) entry;
	struct bufferevent *link;
	char node_id[MACHINE_ID_SIZE];
};

static LIST_HEAD(, idle_link) idle_links;
static unsigned idle_count;
static int id_index;

static unsigned give_key(SSL *session, unsigned char *key)
{
	autofree char *purpose =
		xasprintf("link to %s", (const char *)SSL_get_ex_data(session, id_index));

	seal_derive_key(purpose, key);
	return SEAL_KEY_SIZE;
}

static unsigned key_as_client(SSL *session, const char *hint, char *identity,
			      unsigned identity_size, unsigned char *key, unsigned key_size)
{
	snprintf(identity, identity_size, IDENTITY);
	return give_key(session, key);
}

static unsigned key_as_server(SSL *session, const char *identity, unsigned char *key,
			      unsigned key_size)
{
	return give_key(session, key);
}

static void free_id(void *session, void *id, CRYPTO_EX_DATA *all, int index, long number,
		    void *pointer)
{
	free(id);
}

/* It trusts no certificate and has none, so only the key completes a handshake. */
static SSL_CTX *context(void)
{
	static SSL_CTX *made;

	if (made || !(made = SSL_CTX_new(TLS_method())))
		return made;
	id_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_id);
	SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION);
	SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256");
	SSL_CTX_set_verify(made, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	SSL_CTX_set_num_tickets(made, 0);
	SSL_CTX_set_psk_client_callback(made, key_as_client);
	SSL_CTX_set_psk_server_callback(made, key_as_server);
	return made;
}

/* Takes fd over. The probes end a stream whose other node has vanished. */
static struct bufferevent *wrap(int fd, const char *called_id, enum bufferevent_ssl_state state)
{
	static const int options[][3] = { { IPPROTO_TCP, TCP_NODELAY, 1 },
					  { SOL_SOCKET, SO_KEEPALIVE, 1 },
					  { IPPROTO_TCP, TCP_KEEPIDLE, 15 },
					  { IPPROTO_TCP, TCP_KEEPINTVL, 5 },
					  { IPPROTO_TCP, TCP_KEEPCNT, 3 } };
	SSL *session = context() ? SSL_new(context()) : NULL;
	const struct timeval patience = { .tv_sec = HANDSHAKE_SECONDS };

	if (!session) {
		close(fd);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
	SSL_set_ex_data(session, id_index, xstrdup(called_id));
	/* OpenSSL's server needs one, and its client refuses a key if it has one. */
	if (state == BUFFEREVENT_SSL_ACCEPTING)
		SSL_set_session_id_context(session, (const unsigned char *)IDENTITY,
					   strlen(IDENTITY));

	struct bufferevent *link = bufferevent_openssl_socket_new(
		loop_base(), fd, session, state, BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);

	if (link) {
		bufferevent_set_timeouts(link, &patience, &patience);
		bufferevent_set_max_single_write(link, LINK_OUTPUT_HIGH);
		bufferevent_enable(link, EV_READ | EV_WRITE);
	}
	return link;
}

struct bufferevent *link_accept(int fd, const char *own_id)
{
	return wrap(fd, own_id, BUFFEREVENT_SSL_ACCEPTING);
}

static struct bufferevent *take_idle(struct idle_link *idle)
{
	struct bufferevent *link = idle->link;

	LIST_REMOVE(idle, entry);
	idle_count--;
	free(idle);
	return link;
}

struct bufferevent *link_open(const struct member *member, struct error *err)
{
	struct idle_link *idle;
	struct endpoint endpoint;

	LIST_FOREACH(idle, &idle_links, entry)
		if (text_equal(idle->node_id, member->id))
			return take_idle(idle);

	int fd =
		endpoint_parse(member->address, &endpoint, err) ?: endpoint_connect(&endpoint, err);
	struct bufferevent *link = fd < 0 ? NULL : wrap(fd, member->id, BUFFEREVENT_SSL_CONNECTING);

	if (!link)
		fault_set(err, FAULT_PASSING, "the node %s does not answer; try again shortly",
			  member->name);
	return link;
}

bool link_is_established(struct bufferevent *link)
{
	return SSL_get_finished(bufferevent_openssl_get_ssl(link), (char[1]){ 0 }, 0);
}

static void on_idle_bytes(struct bufferevent *link, void *idle)
{
	bufferevent_free(take_idle(idle));
}

static void on_idle_event(struct bufferevent *link, short what, void *idle)
{
	bufferevent_free(take_idle(idle));
}

void link_keep(struct bufferevent *link, const char *node_id)
{
	if (idle_count == IDLE_MAX) {
		bufferevent_free(link);
		return;
	}

	struct idle_link *idle = xcalloc(1, sizeof(*idle));

	idle->link = link;
	copy_text(idle->node_id, node_id);
	LIST_INSERT_HEAD(&idle_links, idle, entry);
	idle_count++;
	bufferevent_setcb(link, on_idle_bytes, NULL, on_idle_event, idle);
	bufferevent_set_timeouts(link, &(struct timeval){ .tv_sec = IDLE_SECONDS }, NULL);
	bufferevent_enable(link, EV_READ);
}

void link_send(struct bufferevent *link, enum link_frame type, const void *data, size_t len)
{
	uint8_t head[HEAD_SIZE] = { type, len >> 24, len >> 16, len >> 8, len };
	struct evbuffer *output = bufferevent_get_output(link);

	/* In one piece of memory, so that it becomes one record. */
	evbuffer_expand(output, sizeof(head) + len);
	evbuffer_add(output, head, sizeof(head));
	evbuffer_add(output, data ?: "", len);
}

void link_send_json(struct bufferevent *link, enum link_frame type, json_t *value)
{
	autobuffer struct buffer text = json_to_line(value);

	link_send(link, type, text.data, text.len);
}

int link_receive(struct bufferevent *link, struct buffer *payload)
{
	struct evbuffer *input = bufferevent_get_input(link);
	uint8_t head[HEAD_SIZE];

	if (evbuffer_copyout(input, head, sizeof(head)) < (ssize_t)sizeof(head))
		return 0;

	size_t len = (size_t)head[1] << 24 | head[2] << 16 | head[3] << 8 | head[4];

	if (evbuffer_get_length(input) < sizeof(head) + len)
		return 0;
	evbuffer_drain(input, sizeof(head));
	buffer_consume(payload, payload->len);
	evbuffer_remove(input, buffer_reserve(payload, len), len);
	buffer_commit(payload, len);
	return head[0];
}

json_t *link_parse(const struct buffer *payload)
{
	return json_loadb(buffer_text(payload), payload->len, JSON_ALLOW_NUL, NULL);
}

bool link_is_congested(struct bufferevent *link)
{
	return evbuffer_get_length(bufferevent_get_output(link)) >= LINK_OUTPUT_HIGH;
}

void link_read_on(struct bufferevent *link)
{
	bufferevent_enable(link, EV_READ);
	bufferevent_trigger(link, EV_READ, BEV_TRIG_IGNORE_WATERMARKS | BEV_TRIG_DEFER_CALLBACKS);
}
