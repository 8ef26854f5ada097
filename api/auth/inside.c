#include "api/auth/inside.h"

#include <openssl/crypto.h>
#include <sys/socket.h>

#include "api/account/audit.h"
#include "api/auth/rate_limit.h"
#include "api/routes/router.h"
#include "api/store/seal.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/unixsock.h"
#include "lib/proto/wire.h"

#define CONNECTIONS_MAX 8
#define REQUESTS_PER_MINUTE 120
#define DIALS_PER_MINUTE 600
#define STALL_SECONDS 60

struct inside {
	struct daemon *daemon;
	char id[MACHINE_ID_SIZE];
	int64_t account;
	int dial_fd;
	struct event *dialed, *pause, *end;
	struct http_server server;
	struct rate_limit requests, dials;
	bool is_closed;
};

bool inside_is_offered(const struct sandbox_spec *spec)
{
	return !spec->no_env && !spec->environment.is_for_third_parties;
}

static void derive_token(int64_t account, const char *id, char token[INSIDE_TOKEN_SIZE])
{
	autofree char *text = xasprintf("token %lld %.16s", (long long)account, id);
	int len = snprintf(token, INSIDE_TOKEN_SIZE, INSIDE_TOKEN_PREFIX "%.16s", id);

	seal_fingerprint(text, token + len, KEY_DIGITS - MACHINE_ID_DIGITS);
}

void inside_token(const struct sandbox_row *row, char token[INSIDE_TOKEN_SIZE])
{
	derive_token(row->account, row->id, token);
}

/* Any of the account's will do, so that what runs on in a fork goes on to act on the fork. */
static bool is_token(const struct inside *inside, const char *given)
{
	char expected[INSIDE_TOKEN_SIZE];

	if (strlen(given) != INSIDE_TOKEN_SIZE - 1)
		return false;
	derive_token(inside->account, given + strlen(INSIDE_TOKEN_PREFIX), expected);
	return CRYPTO_memcmp(given, expected, sizeof(expected)) == 0;
}

static void on_request(void *context, struct exchange *exchange)
{
	struct inside *inside = context;
	struct caller caller = { .key = { .account = inside->account,
					  .scopes = SCOPES_FOR_SANDBOXES } };
	unsigned wait = rate_limit_take(&inside->requests, REQUESTS_PER_MINUTE);
	struct error err;

	memcpy(caller.inside, inside->id, MACHINE_ID_SIZE);
	snprintf(caller.key.sandboxes, sizeof(caller.key.sandboxes), " %s", inside->id);
	if (wait)
		answer_too_many(exchange, wait, "a sandbox", REQUESTS_PER_MINUTE);
	else if (inside->is_closed || !is_token(inside, request_bearer(exchange)) ||
		 account_rows_get(inside->daemon->db, inside->account, &caller.account, &err) <=
			 0 ||
		 caller.account.state != ACCOUNT_OPEN)
		answer_error(exchange, 401,
			     "this socket takes only \"Authorization: Bearer $SANDBOXER_TOKEN\"");
	else
		router_serve(inside->daemon, exchange, &caller);
}

/* The message is the monitor's, and goes back as it came: the host's port, then the guest's. */
static void on_dialed(evutil_socket_t fd, short what, void *context)
{
	struct inside *inside = context;
	unsigned wait = rate_limit_take(&inside->dials, DIALS_PER_MINUTE);
	uint32_t ports[2];
	int pair[2];

	if (wait) {
		event_del(inside->dialed);
		timer_set(inside->pause, wait * UINT64_C(1000));
		return;
	}

	ssize_t len = recv(fd, ports, sizeof(ports), MSG_DONTWAIT);

	if (len == 0 || (len < 0 && errno != EAGAIN))
		event_del(inside->dialed);
	if (len != sizeof(ports))
		return;
	if (ports[0] != WIRE_API_PORT ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
		unix_send(fd, ports, sizeof(ports), NULL);
		return;
	}
	unix_send(fd, ports, sizeof(ports), &(struct fd_list){ 1, { pair[1] } });
	close(pair[1]);
	http_server_adopt(&inside->server, pair[0]);
}

static void on_pause_over(evutil_socket_t fd, short what, void *context)
{
	event_add(((struct inside *)context)->dialed, NULL);
}

static void on_end(evutil_socket_t fd, short what, void *context)
{
	struct inside *inside = context;

	http_server_cut(&inside->server, NULL, NULL);
	event_free(inside->dialed);
	event_free(inside->pause);
	event_free(inside->end);
	close(inside->dial_fd);
	free(inside);
}

struct inside *inside_open(struct daemon *daemon, const struct sandbox_row *row, int dial_fd)
{
	struct inside *inside = xcalloc(1, sizeof(*inside));

	*inside = (struct inside){
		daemon,
		.account = row->account,
		.dial_fd = dial_fd,
		.dialed = event_new(daemon->base, dial_fd, EV_READ | EV_PERSIST, on_dialed, inside),
		.pause = evtimer_new(daemon->base, on_pause_over, inside),
		.end = evtimer_new(daemon->base, on_end, inside),
		.server = { on_request, inside, HTTP_REQUEST_SECONDS,
			    .stall_seconds = STALL_SECONDS, .connections_max = CONNECTIONS_MAX,
			    .on_outcome = audit_note_outcome },
	};
	memcpy(inside->id, row->id, MACHINE_ID_SIZE);
	http_server_start(&inside->server, daemon->base, -1);
	event_add(inside->dialed, NULL);
	return inside;
}

void inside_close(struct inside **inside)
{
	if (!*inside)
		return;
	(*inside)->is_closed = true;
	timer_set((*inside)->end, 0);
	*inside = NULL;
}
