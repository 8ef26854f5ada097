#include "api/gateway/peers/hand_over.h"

#include "api/gateway/peers/passage.h"

/* Each move of a sandbox adds one to a connection that stays open. */
#define HOPS_MAX 4

struct pending {
	struct handing handing;
	struct exchange *exchange;
	struct event *timer;
	struct passage *passage;
	char sandbox[MACHINE_ID_SIZE]; /* or else */
	char node[MACHINE_ID_SIZE];
	bool wakes;
	uint64_t deadline_ns;
};

static const struct error away = { FAULT_PASSING,
				   "the node that has this does not answer; try again shortly" };

static void forget(struct pending *pending)
{
	passage_close(pending->passage);
	event_free(pending->timer);
	free(pending);
}

static void on_abandoned(struct exchange *exchange)
{
	forget(exchange->context);
}

/* A hosted port's connection is good for its next requests too. The API's may be for any node. */
static void on_passage_open(void *context, bool is_open)
{
	struct pending *pending = context;
	struct exchange *exchange = pending->exchange;
	bool is_last =
		(!text_equal(pending->handing.to, HAND_TO_PORTS) || exchange_hops(exchange)) &&
		!http_header(&exchange->request, "Upgrade");
	autobuffer struct buffer head = { 0 };

	exchange->ops = NULL;
	if (is_open) {
		json_t *description = json_pack(
			"{ss ss sb si}", "to", pending->handing.to, "peer", exchange_peer(exchange),
			"isTls", exchange_is_tls(exchange), "hops", exchange_hops(exchange) + 1);

		passage_join(pending->passage, exchange_give_up(exchange, is_last, &head),
			     description, &head);
		pending->passage = NULL;
	} else {
		pending->handing.refuse(exchange, &away);
	}
	forget(pending);
}

static enum reach_way find_way(const struct pending *pending, const struct member **there,
			       struct error *err)
{
	struct core *core = pending->handing.core;

	if (*pending->sandbox)
		return reach_sandbox_id(core, pending->sandbox,
					pending->wakes ? WAKE_ALWAYS : WAKE_NEVER, there, err);
	return (*there = core_member(core, pending->node)) ? REACH_THERE : REACH_HERE;
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct pending *pending = context;
	struct handing handing = pending->handing;
	struct exchange *exchange = pending->exchange;
	struct error err = away;
	const struct member *there;
	enum reach_way way = find_way(pending, &there, &err);

	if (way == REACH_LATER && clock_ms_until(pending->deadline_ns) && !handing.core->stopping) {
		timer_set(pending->timer, REACH_AGAIN_MS);
		return;
	}
	if (way == REACH_THERE && exchange_hops(exchange) < HOPS_MAX) {
		pending->passage = passage_open(handing.core, there, on_passage_open, pending);
		return;
	}
	exchange->ops = NULL;
	if (way == REACH_HERE) {
		exchange_hold_body(exchange, false);
		handing.again(handing.core, exchange);
	} else {
		handing.refuse(exchange, &err);
	}
	forget(pending);
}

static bool begin(struct pending wanted)
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };
	struct pending *pending = xcalloc(1, sizeof(*pending));

	*pending = wanted;
	pending->timer = timer_new(on_due, pending);
	pending->deadline_ns = clock_deadline(REACH_WAIT_MS);
	wanted.exchange->ops = &ops;
	wanted.exchange->context = pending;
	exchange_hold_body(wanted.exchange, true);
	timer_set(pending->timer, 0);
	return true;
}

bool hand_over_for_sandbox(const struct handing *handing, struct exchange *exchange, const char *id,
			   bool wakes)
{
	struct pending pending = { *handing, exchange, .wakes = wakes };
	const struct member *there;

	if (!handing->core->cluster || !is_machine_id(id))
		return false;
	copy_text(pending.sandbox, id);
	return find_way(&pending, &there, &(struct error){ 0 }) != REACH_HERE && begin(pending);
}

bool hand_over_by_text(const struct handing *handing, struct exchange *exchange, const char *text)
{
	struct core *core = handing->core;
	struct pending pending = { *handing, .exchange = exchange };

	if (!core->cluster || !core->cluster->is_in_step ||
	    (exchange_hops(exchange) && !exchange->request.keeps_alive))
		return false;

	const struct member *chosen = members_choose_by_text(&core->cluster->members, text);

	if (!chosen || text_equal(chosen->id, core->node_id))
		return false;
	copy_text(pending.node, chosen->id);
	return begin(pending);
}
