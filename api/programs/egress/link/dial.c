#include "api/programs/egress/link/dial.h"

#include <fnmatch.h>
#include <stdio.h>

#include "api/base/loop.h"
#include "api/base/resolver.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/net/socket_address.h"

/* For an address that is not the last. That one has until the connection's own deadline. */
#define ATTEMPT_SECONDS 2
#define PROXY_ANSWER_MAX (8 * KIB)
/* Top-level domains that are kept for private use, or are commonly taken for that. */
#define PRIVATE_NAMES \
	"*.@(localhost|localdomain|local|internal|intranet|lan|home|corp|private|arpa|svc)"

struct dial {
	struct dial_order order;
	enum {
		FINDING_SERVER,
		FINDING_PROXY,
		CONNECTING,
		ASKING_PROXY,
	} stage;
	bool is_resolving, is_abandoned;
	struct cidr addresses[RESOLVER_ADDRESSES_MAX];
	unsigned count, next;
	struct cidr slow; /* the first that was given up for taking long; or none */
	int fd;
	struct event *event;
	short happened;
	struct buffer answer;
	struct dial_result result;
};

#define fail(dial, ...) (snprintf((dial)->result.reason, REASON_SIZE, __VA_ARGS__), true)

static void on_found(void *context, const struct cidr *addresses, unsigned count)
{
	struct dial *dial = context;

	dial->is_resolving = false;
	if (dial->is_abandoned) {
		free(dial);
		return;
	}
	for (dial->count = 0; dial->count < count; dial->count++)
		dial->addresses[dial->count] = addresses[dial->count];
	dial->order.wake(dial->order.context);
}

static void find(struct dial *dial, const struct place *place, bool is_operators)
{
	autofree char *name = xasprintf("%s%s", place->name, is_operators ? "" : ".");

	*dial->addresses = place->range;
	dial->count = 1;
	dial->is_resolving = *place->name;
	if (*place->name)
		resolver_find(name, on_found, dial);
}

struct dial *dial_start(const struct dial_order *order)
{
	struct dial *dial = xcalloc(1, sizeof(*dial));

	*dial = (struct dial){ *order, .fd = -1, .result.fd = -1 };
	find(dial, &order->server, order->is_operators);
	return dial;
}

static void hang_up(struct dial *dial)
{
	if (dial->event)
		event_free(dial->event);
	dial->event = NULL;
	close_fd(&dial->fd);
}

void dial_free(struct dial *dial)
{
	if (!dial)
		return;
	hang_up(dial);
	buffer_free(&dial->answer);
	dial->is_abandoned = true;
	if (!dial->is_resolving)
		free(dial);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	struct dial *dial = context;

	dial->happened = what;
	dial->order.wake(dial->order.context);
}

static void wait_for(struct dial *dial, short what, const struct timeval *patience)
{
	if (dial->event)
		event_free(dial->event);
	dial->happened = 0;
	dial->event = event_new(loop_base(), dial->fd, what, on_event, dial);
	event_add(dial->event, patience);
}

/* The favourite comes next, or else one of another family than the last, which may be broken. */
static const struct cidr *take_next(struct dial *dial)
{
	struct cidr *next = &dial->addresses[dial->next], *best = next;
	int last_family = dial->next++ ? next[-1].family : AF_INET6;

	for (struct cidr *each = next; each < dial->addresses + dial->count; each++) {
		if (cidr_equal(each, &dial->order.favourite)) {
			best = each;
			break;
		}
		if (best->family == last_family && each->family != last_family)
			best = each;
	}

	struct cidr chosen = *best;

	*best = *next;
	*next = chosen;
	return next;
}

/* code is why the last one failed. */
static bool try_next(struct dial *dial, int code)
{
	const struct place *to =
		dial->order.proxy ? &dial->order.proxy->place : &dial->order.server;

	dial->stage = CONNECTING;
	while (dial->next < dial->count) {
		union socket_address address = socket_address_of(take_next(dial), to->port);

		hang_up(dial);
		dial->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				  0);
		if (dial->fd >= 0 && (connect(dial->fd, &address.any, sizeof(address)) == 0 ||
				      errno == EINPROGRESS)) {
			wait_for(dial, EV_WRITE,
				 dial->next < dial->count ? &(struct timeval){ ATTEMPT_SECONDS, 0 }
							  : NULL);
			return false;
		}
		code = code ?: errno;
	}
	if (dial->slow.family) {
		dial->addresses[--dial->next] = dial->slow;
		dial->slow = (struct cidr){ 0 };
		return try_next(dial, code);
	}
	return fail(dial, "%s could not be reached: %s",
		    dial->order.proxy ? "the operator's proxy" : "the server", strerror(code));
}

/* A proxy picks one for itself, so there each must be permitted. */
static bool judge_addresses(struct dial *dial)
{
	const struct dial_order *order = &dial->order;
	unsigned kept = 0, found = dial->count;

	for (unsigned i = 0; i < found; i++)
		if (order->permits(order->context, &dial->addresses[i], dial->result.reason))
			dial->addresses[kept++] = dial->addresses[i];
	dial->count = kept;
	dial->result.is_refusal = kept < found && (!kept || order->proxy);
	if (dial->result.is_refusal)
		return true;
	if (!order->proxy)
		return kept ? try_next(dial, 0) : fail(dial, "the name did not resolve");
	if ((dial->result.is_refusal =
		     !found && fnmatch(PRIVATE_NAMES, order->server.name, FNM_EXTMATCH) == 0))
		return fail(dial, "its name is internal");
	dial->stage = FINDING_PROXY;
	find(dial, &order->proxy->place, true);
	order->wake(order->context);
	return false;
}

static bool succeed(struct dial *dial)
{
	dial->result.address =
		dial->order.proxy ? dial->order.server.range : dial->addresses[dial->next - 1];
	event_free(dial->event);
	dial->event = NULL;
	dial->result.fd = take_fd(&dial->fd);
	return true;
}

static bool check_attempt(struct dial *dial)
{
	const struct dial_order *order = &dial->order;
	int code = ETIMEDOUT;

	if (dial->happened & EV_WRITE)
		getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	if (!(dial->happened & EV_WRITE) && !dial->slow.family)
		dial->slow = dial->addresses[dial->next - 1];
	if (code)
		return try_next(dial, code);
	if (!order->proxy || order->ends_at_proxy)
		return succeed(dial);

	const char *server = place_text(&order->server);
	autofree char *login = upstream_proxy_header(order->proxy);
	autofree char *request =
		xasprintf("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", server, server, login);

	if (send(dial->fd, request, strlen(request), MSG_NOSIGNAL) != (ssize_t)strlen(request))
		return fail(dial, "the operator's proxy did not take the request");
	dial->stage = ASKING_PROXY;
	wait_for(dial, EV_READ, NULL);
	return false;
}

/* What follows the answer's head is the server's, and stays in the socket. */
static bool read_answer(struct dial *dial)
{
	struct buffer *answer = &dial->answer;
	size_t before = answer->len;
	ssize_t len = recv(dial->fd, buffer_reserve(answer, PROXY_ANSWER_MAX), PROXY_ANSWER_MAX,
			   MSG_PEEK);

	if (len <= 0 || before > PROXY_ANSWER_MAX)
		return fail(dial, "the operator's proxy gave no answer");
	buffer_commit(answer, len);

	const char *end = memmem(answer->data, answer->len, "\r\n\r\n", 4);
	const char *version = text_after(answer->data, "HTTP/1.");
	unsigned status = version && *version ? strtoul(version + 1, NULL, 10) : 0;

	recv(dial->fd, answer->data + before,
	     end ? (size_t)(end + 4 - answer->data) - before : (size_t)len, 0);
	if (!end) {
		wait_for(dial, EV_READ, NULL);
		return false;
	}
	return status / 100 == 2
		       ? succeed(dial)
		       : fail(dial, "the operator's proxy answered with the status %u", status);
}

static bool advance(struct dial *dial)
{
	switch (dial->stage) {
	case FINDING_SERVER:
		return judge_addresses(dial);
	case FINDING_PROXY:
		return dial->count ? try_next(dial, 0)
				   : fail(dial, "the name of the operator's proxy did not resolve");
	case CONNECTING:
		return dial->happened && check_attempt(dial);
	default:
		return dial->happened && read_answer(dial);
	}
}

bool dial_step(struct dial *dial, struct dial_result *result)
{
	if (dial->is_resolving || !advance(dial))
		return false;
	*result = dial->result;
	return true;
}
