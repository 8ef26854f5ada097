/* Their replacements are not in Debian 12. */
#define CARES_NO_DEPRECATED

#include "api/base/resolver.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "api/base/loop.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/net/destination.h"

#define SETTINGS "/etc/resolv.conf"
/* Within the 5 seconds that a client waits, a second server gets its turn. */
#define TIMEOUT_MS 2000
#define TRIES 2

/*
 * From 1.31 c-ares keeps answers unless it is given a time of 0 for them. One sandbox could then
 * tell what another has looked up, and get what the host's resolver has ceased to say.
 */
#ifdef ARES_OPT_QUERY_CACHE
#define CACHE_OPTION ARES_OPT_QUERY_CACHE
#else
#define CACHE_OPTION 0
#endif

struct watch {
	LIST_ENTRY(watch) link;
	struct event *event;
};

struct resolver {
	ares_channel channel;
	struct stat settings; /* that the channel was made from */
	struct event *timer;
	LIST_HEAD(, watch) watches;
};

struct question {
	resolver_callback *callback;
	resolver_finder *finder;
	void *context;
};

static void set_timer(struct resolver *resolver)
{
	struct timeval wait;

	if (ares_timeout(resolver->channel, NULL, &wait))
		evtimer_add(resolver->timer, &wait);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	struct resolver *resolver = context;

	ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
			what & EV_WRITE ? fd : ARES_SOCKET_BAD);
	set_timer(resolver);
}

static void on_socket_state(void *context, ares_socket_t fd, int reads, int writes)
{
	struct resolver *resolver = context;
	struct watch *watch;

	LIST_FOREACH(watch, &resolver->watches, link)
		if (event_get_fd(watch->event) == fd)
			break;
	if (watch) {
		LIST_REMOVE(watch, link);
		event_free(watch->event);
		free(watch);
	}
	if (!reads && !writes)
		return;
	watch = xcalloc(1, sizeof(*watch));
	watch->event = event_new(loop_base(), fd,
				 EV_PERSIST | (reads ? EV_READ : 0) | (writes ? EV_WRITE : 0),
				 on_event, resolver);
	event_add(watch->event, NULL);
	LIST_INSERT_HEAD(&resolver->watches, watch, link);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static void follow_settings(struct resolver *resolver)
{
	struct ares_options options = { .timeout = TIMEOUT_MS,
					.tries = TRIES,
					.sock_state_cb = on_socket_state,
					.sock_state_cb_data = resolver };
	struct stat now = { 0 };

	stat(SETTINGS, &now);
	if (resolver->channel && is_same_file(&now, &resolver->settings))
		return;
	if (resolver->channel)
		ares_destroy(resolver->channel);
	evtimer_del(resolver->timer);
	resolver->settings = now;
	/* Flags are given, as none, so that newer versions add no EDNS that the client may not
	 * know. */
	if (ares_init_options(&resolver->channel, &options,
			      ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
				      ARES_OPT_SOCK_STATE_CB | CACHE_OPTION) != ARES_SUCCESS)
		resolver->channel = NULL;
}

static void on_answer(void *context, int status, int timeouts, unsigned char *data, int len)
{
	autofree struct question *question = context;

	question->callback(question->context, len > 0 ? data : NULL, len);
}

/* NULL if the host's settings cannot be read. */
static struct resolver *get_resolver(void)
{
	static struct resolver only;

	only.timer = only.timer ?: timer_new(on_event, &only);
	follow_settings(&only);
	return only.channel ? &only : NULL;
}

void resolver_ask(const char *name, uint16_t type, resolver_callback *callback, void *context)
{
	struct resolver *resolver = get_resolver();

	if (!resolver) {
		callback(context, NULL, 0);
		return;
	}

	struct question *question = xcalloc(1, sizeof(*question));

	*question = (struct question){ .callback = callback, .context = context };
	ares_query(resolver->channel, name, ns_c_in, type, on_answer, question);
	set_timer(resolver);
}

/* Neither family can crowd the other out. */
static void on_found(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
	autofree struct question *question = context;
	struct cidr addresses[RESOLVER_ADDRESSES_MAX];
	unsigned counts[2] = { 0 }, count = 0;

	for (const struct ares_addrinfo_node *each = found ? found->nodes : NULL; each;
	     each = each->ai_next)
		if (counts[each->ai_family == AF_INET]++ < RESOLVER_ADDRESSES_MAX / 2)
			addresses[count++] = destination_of(each->ai_addr);
	if (found)
		ares_freeaddrinfo(found);
	question->finder(question->context, addresses, count);
}

void resolver_find(const char *name, resolver_finder *callback, void *context)
{
	const struct ares_addrinfo_hints hints = { ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM };
	struct resolver *resolver = get_resolver();

	if (!resolver) {
		callback(context, NULL, 0);
		return;
	}

	struct question *question = xcalloc(1, sizeof(*question));

	*question = (struct question){ .finder = callback, .context = context };
	ares_getaddrinfo(resolver->channel, name, NULL, &hints, on_found, question);
	set_timer(resolver);
}
