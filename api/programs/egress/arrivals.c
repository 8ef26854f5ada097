#include "api/programs/egress/arrivals.h"

#include "api/base/loop.h"
#include "api/programs/egress/connection.h"
#include "api/programs/egress/control.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/net/destination.h"
#include "lib/net/socket_address.h"

/* SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST, whose headers clash with the C library's. */
#define ORIGINAL_DESTINATION 80
#define ACCEPTS_AT_ONCE 16
/* Each connection takes two descriptors, and must leave some for the daemon's messages. */
#define DESCRIPTORS_SPARED 64
#define RETRY_MS 100

struct arrival {
	TAILQ_ENTRY(arrival) link;
	int fd;
	struct cidr source;
	struct target target;
};

static TAILQ_HEAD(, arrival) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct listener {
	int fd;
	struct event *readable, *retry;
} listeners[EGRESS_LISTENERS];
static unsigned listener_count;
static long descriptors_max;

static void reset(int fd)
{
	leg_close(&(struct leg){ .fd = fd }, true);
}

static void wait_for_tenant(const struct arrival *arrival)
{
	struct arrival *each;
	unsigned count = 0;

	TAILQ_FOREACH(each, &waiting, link)
		count += cidr_equal(&each->source, &arrival->source);
	if (count == TENANT_CONNECTIONS_MAX) {
		reset(arrival->fd);
		return;
	}
	if (!count)
		control_ask_who_has(&arrival->source);
	each = xcalloc(1, sizeof(*each));
	*each = *arrival;
	TAILQ_INSERT_TAIL(&waiting, each, link);
}

static bool find_target(int fd, int family, struct target *target)
{
	union socket_address address = { 0 };

	if (getsockopt(fd, family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6, ORIGINAL_DESTINATION,
		       &address, &(socklen_t){ sizeof(address) }) < 0)
		return false;
	*target = (struct target){ destination_of(&address.any),
				   .port = socket_address_port(&address) };
	return true;
}

/* False if there is none to be had now. */
static bool accept_one(const struct listener *listener)
{
	union socket_address peer = { 0 };
	struct arrival arrival = { .fd = accept4(listener->fd, &peer.any,
						 &(socklen_t){ sizeof(peer) },
						 SOCK_NONBLOCK | SOCK_CLOEXEC) };

	if (arrival.fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
		event_del(listener->readable); /* trying again at once would spin */
		timer_set(listener->retry, RETRY_MS);
	}
	if (arrival.fd < 0)
		return errno == ECONNABORTED;
	arrival.source = destination_of(&peer.any);

	struct tenant *tenant = tenant_find(&arrival.source);

	if (arrival.fd > descriptors_max / 2 - DESCRIPTORS_SPARED ||
	    !find_target(arrival.fd, peer.any.sa_family, &arrival.target))
		reset(arrival.fd);
	else if (tenant)
		connection_start(tenant, arrival.fd, &arrival.target);
	else
		wait_for_tenant(&arrival);
	return true;
}

static void on_readable(evutil_socket_t fd, short what, void *listener)
{
	control_catch_up();
	for (unsigned i = 0; i < ACCEPTS_AT_ONCE && accept_one(listener); i++)
		continue;
}

static void on_retry(evutil_socket_t fd, short what, void *listener)
{
	event_add(((struct listener *)listener)->readable, NULL);
}

void arrivals_listen(int fd)
{
	struct listener *listener = &listeners[listener_count++];

	descriptors_max = sysconf(_SC_OPEN_MAX);
	*listener = (struct listener){
		fd, event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_readable, listener),
		timer_new(on_retry, listener)
	};
	event_add(listener->readable, NULL);
}

/* With no tenant they are ended. */
static void settle(const struct cidr addresses[2], struct tenant *tenant)
{
	for (struct arrival *next, *each = TAILQ_FIRST(&waiting); each; each = next) {
		next = TAILQ_NEXT(each, link);
		if (!cidr_equal(&each->source, &addresses[0]) &&
		    !cidr_equal(&each->source, &addresses[1]))
			continue;
		TAILQ_REMOVE(&waiting, each, link);
		if (tenant)
			connection_start(tenant, each->fd, &each->target);
		else
			reset(each->fd);
		free(each);
	}
}

void arrivals_admit(struct tenant *tenant)
{
	settle(tenant->addresses, tenant);
}

void arrivals_turn_away(const struct cidr addresses[2])
{
	for (unsigned i = 0; i < listener_count; i++)
		for (unsigned taken = 0; taken <= SOMAXCONN && accept_one(&listeners[i]); taken++)
			continue;
	settle(addresses, NULL);
}
