/*
 * A connection to a host with a secret and a rule. The first byte chooses the version of HTTP. Each
 * piece then starts with a letter: g for the guest's bytes, s for the server's, and G or S for an
 * end.
 */
#include "api/base/loop.h"
#include "api/model/json_values.h"
#include "api/programs/egress/connection.h"
#include "tests/fuzz/egress/secret.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/http_client.h"

#define STEPS_MAX 100000
#define OUTPUT_MAX MIB

static struct node_rules node;
static struct tenant tenant;
static SSL *verified;

static void do_nothing(evutil_socket_t fd, short what, void *context)
{
}

static void collect(struct leg *leg, struct buffer *all)
{
	buffer_append(all, leg->out.data, leg->out.len);
	buffer_consume(&leg->out, leg->out.len);
}

static void settle(struct connection *connection, struct buffer *to_guest, struct buffer *to_server)
{
	bool has_changed = true;

	for (unsigned steps = 0;
	     has_changed && connection->stage == GUEST_RELAYED && to_guest->len < OUTPUT_MAX;
	     steps++) {
		require(steps < STEPS_MAX);
		has_changed = connection->relay_ops->step(connection->relay);
		collect(&connection->guest, to_guest);
		collect(&connection->server, to_server);
	}
}

static bool has(const struct buffer *bytes, const char *text)
{
	return memmem(buffer_text(bytes), bytes->len, text, strlen(text));
}

static void run(struct input *input)
{
	autobuffer struct buffer to_guest = { 0 }, to_server = { 0 }, from_guest = { 0 };
	struct connection connection = { .tenant = &tenant,
					 .target = { .port = PORT_HTTPS, "api.test" },
					 .first.protocol = PROTOCOL_TLS,
					 .is_judged = true,
					 .is_relayed = true,
					 .stage = GUEST_RELAYED,
					 .guest.fd = -1,
					 .server = { -1, verified },
					 .dialled = "api.test" };
	struct input piece;

	if (!input->len--)
		return;
	connection.relay_ops = *input->data++ == '2' ? &http2_relay : &http1_relay;
	connection.deadline = connection.again = timer_new(do_nothing, NULL);
	connection_review(&connection);
	require(connection.secrets.needles && connection.stage == GUEST_RELAYED);
	connection.relay = connection.relay_ops->open(&connection);
	while (input_next_piece(input, &piece)) {
		uint8_t letter = piece.len ? *piece.data : 'g';
		struct leg *leg = (letter | ' ') == 's' ? &connection.server : &connection.guest;

		if (piece.len && !leg->has_ended)
			buffer_append(&leg->in, piece.data + 1, piece.len - 1);
		if (leg == &connection.guest)
			buffer_append(&from_guest, piece.data, piece.len);
		leg->has_ended |= letter == 'G' || letter == 'S';
		settle(&connection, &to_guest, &to_server);
	}
	require(!has(&to_guest, VALUE) || has(&from_guest, "sk-0"));
	require(!text_after(buffer_text(&to_server), "DELETE "));
	connection.relay_ops->close(connection.relay);
	require(!tenant.request_count);
	connection.server.tls = NULL;
	leg_close(&connection.guest, false);
	leg_close(&connection.server, false);
	host_secrets_free(&connection.secrets);
	event_free(connection.again);
}

#define REQUEST(start, more) \
	"g" start " HTTP/1.1\r\nHost: api.test\r\nAuthorization: " PLACEHOLDER "\r\n" more "\r\n"
#define ANSWER(status, more) PIECE_END "sHTTP/1.1 " status "\r\nA: " VALUE "\r\n" more "\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define WEBSOCKET "Upgrade: websocket\r\nConnection: Upgrade\r\n"
#define SETTINGS "\0\0\0\4\0\0\0\0\0"
#define STREAM_1 "\0\0\0\1"

static void make_seeds(void)
{
	seed_literal("1" REQUEST("POST /a?b", CHUNKED) "1\r\na\r\n0\r\nB: c\r\n\r\n" ANSWER(
		"100 Go",
		"") ANSWER("200 " VALUE,
			   CHUNKED) "1c\r\n" VALUE "\r\n0\r\nB: " VALUE
				    "\r\n\r\n" PIECE_END REQUEST(
					    "HEAD /",
					    "X-Api-Key: Basic YTpwbGFjZWhvbGRlcjAxMjM0NTY3ODk=\r\n")
					    ANSWER("200 OK", "Content-Length: 9\r\n")
						    PIECE_END REQUEST("DELETE /", ""));
	seed_finish();
	seed_literal("1" REQUEST("GET /", WEBSOCKET) ANSWER(
		"101 OK", WEBSOCKET) "\201\34" VALUE PIECE_END "gab" PIECE_END "S");
	seed_finish();
	seed_literal("1" REQUEST("PUT /", "Content-Length: 9\r\n") ANSWER("200 OK", "")
			     VALUE PIECE_END "S");
	seed_finish();
	seed_literal("2gPRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" SETTINGS "\0\0\45\1\4" STREAM_1
		     "\203\207\204\1\10api.test\17\10\25" PLACEHOLDER "\0\0\1\0\1" STREAM_1 "a"
		     "\0\0\15\1\5\0\0\0\3\202\207\204\1\10bad.test" PIECE_END "s" SETTINGS
		     "\0\0\1\1\4" STREAM_1 "\210\0\0\34\0\0" STREAM_1 VALUE PIECE_END
		     "s\0\0\40\1\5" STREAM_1 "\0\1a\34" VALUE "\0\0\10\7\0\0\0\0\0" STREAM_1
		     "\0\0\0\0" PIECE_END "g\0\0\4\3\0" STREAM_1 "\0\0\0\10" PIECE_END "S");
	seed_finish();
}

static void set_up(void)
{
	tenant.rules = rules_read(&node, json_pack("{ss s[s] s[s] s[{ss ss ss s{s[s]}}]}",
						   "network", "allowList", "allow", "api.test",
						   "deny", "DELETE api.test", "secrets", "name",
						   "KEY", "value", VALUE, "placeholder",
						   PLACEHOLDER, "binding", "hosts", "api.test"));
	verified = SSL_new(SSL_CTX_new(TLS_client_method()));
	loop_base();
}

FUZZ_TARGET("relay", run, make_seeds, set_up)
