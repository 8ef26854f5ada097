#include "api/gateway/peers/passage.h"

#include "api/gateway/peers/link.h"
#include "api/http/splice.h"

/* They no longer count among their listener's connections. */
#define PASSAGES_MAX 8192
#define REVIEW_MS 2000

struct passage {
	struct core *core;
	char node_id[MACHINE_ID_SIZE];
	struct bufferevent *link; /* until the splice has it */
	struct splice *splice;
	struct event *timer;
	void (*on_open)(void *context, bool is_open);
	void *context;
};

static unsigned passage_count;

void passage_close(struct passage *passage)
{
	if (!passage)
		return;
	if (passage->link)
		bufferevent_free(passage->link);
	if (passage->splice)
		splice_free(passage->splice);
	event_free(passage->timer);
	passage_count--;
	free(passage);
}

static void on_link_event(struct bufferevent *link, short what, void *context)
{
	struct passage *passage = context;

	evtimer_del(passage->timer);
	passage->on_open(passage->context, what & BEV_EVENT_CONNECTED);
}

/* The kernel of a frozen node keeps a link alive, and so may a client that has had its answer. */
static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct passage *passage = context;
	const struct member *member = core_member(passage->core, passage->node_id);

	if (!passage->splice)
		passage->on_open(passage->context, passage->link);
	else if (!member || member->is_lost || splice_has_shut_first(passage->splice))
		passage_close(passage);
	else
		timer_set(passage->timer, REVIEW_MS);
}

struct passage *passage_open(struct core *core, const struct member *member,
			     void (*on_open)(void *context, bool is_open), void *context)
{
	struct passage *passage = xcalloc(1, sizeof(*passage));

	*passage = (struct passage){ core, .timer = timer_new(on_due, passage), on_open, context };
	memcpy(passage->node_id, member->id, MACHINE_ID_SIZE);
	if (passage_count++ < PASSAGES_MAX &&
	    (passage->link = link_open(member, &(struct error){ 0 })))
		bufferevent_setcb(passage->link, NULL, NULL, on_link_event, passage);
	if (!passage->link || link_is_established(passage->link))
		timer_set(passage->timer, 0);
	return passage;
}

static void on_splice_end(void *passage)
{
	passage_close(passage);
}

void passage_join(struct passage *passage, struct bufferevent *client, json_t *description,
		  const struct buffer *head)
{
	json_object_set_new(description, "version", json_integer(LINK_VERSION));
	link_send_json(passage->link, LINK_CLIENT, description);
	bufferevent_write(passage->link, buffer_text(head), head->len);
	passage->splice = splice_new(client, passage->link, on_splice_end, passage);
	passage->link = NULL;
	timer_set(passage->timer, REVIEW_MS);
}
