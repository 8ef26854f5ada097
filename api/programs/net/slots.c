#include "api/programs/net/slots.h"

#include <inttypes.h>
#include <stdio.h>

#include "api/programs/net/conntrack.h"
#include "api/programs/net/gate.h"
#include "api/programs/net/links.h"
#include "api/programs/net/nft.h"
#include "api/programs/net/tap_sets.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* A purge reads every connection that the host tracks, so it is done for several slots at once. */
#define READY_MIN 4
#define SPARES_WANTED 12
#define SPARES_MAX 64

#define for_each_slot(slot, slots)                                                               \
	for (typeof(*(slots)->all) *(slot) = (slots)->all; (slot) < (slots)->all + MONITORS_MAX; \
	     (slot)++)

static unsigned count_in(const struct slots *slots, enum slot_state state)
{
	unsigned count = 0;

	for_each_slot(slot, slots)
		count += slot->state == state;
	return count;
}

static struct slot *first_in(struct slots *slots, enum slot_state state)
{
	for_each_slot(slot, slots)
		if (slot->state == state)
			return slot;
	return NULL;
}

struct slot *slots_find(struct slots *slots, const char *id)
{
	for_each_slot(slot, slots)
		if (slot->state == SLOT_TAKEN && text_equal(slot->id, id))
			return slot;
	return NULL;
}

static void adopt(void *context, unsigned number, int index, const char *alias)
{
	struct slots *slots = context;
	struct slot *slot = &slots->all[number];
	char id[MACHINE_ID_SIZE] = "";

	snprintf(id, sizeof(id), "%s", alias);
	if (!is_machine_id(id))
		return;
	*slot = (struct slot){ SLOT_TAKEN, -1, index, .may_have_list = true,
			       .fingerprint = strtoull(alias + MACHINE_ID_DIGITS, NULL, 16) };
	link_name_tap(slots->node, number, slot->tap);
	memcpy(slot->id, id, sizeof(id));
}

int slots_init(struct slots *slots, const struct node *node, struct error *err)
{
	slots->node = node;
	if (link_list_taps(node, adopt, slots) < 0)
		return error_set(err, errno, "list the TAPs");
	for (unsigned number = address_slot_count(&node->facts); number < MONITORS_MAX; number++)
		if (slots->all[number].state == SLOT_TAKEN)
			return error_set(err, 0,
					 "%s has no address for the running sandbox %s; give "
					 "'sbx up' a larger --subnet",
					 cidr_text(&node->facts.subnet), slots->all[number].id);
	return 0;
}

/* A route is what lets a guest send from an address, and the node may have had other ones. */
static bool is_former_address(void *context, int index, const struct cidr *to)
{
	struct slots *slots = context;
	const struct net_facts *facts = &slots->node->facts;

	for_each_slot(slot, slots) {
		if (slot->state != SLOT_TAKEN || slot->index != index)
			continue;

		struct cidr own = to->family == AF_INET ? address_of_slot(facts, slot - slots->all)
							: address_of_id(facts, slot->id);

		return !cidr_equal(to, &own);
	}
	return false;
}

int slots_reconnect(struct slots *slots, struct error *err)
{
	if (link_prune_routes(slots->node, is_former_address, slots) < 0)
		return error_set(err, errno, "read the host's routes");
	/* A TAP goes with its monitor, which may have exited just now. */
	for_each_slot(slot, slots)
		if (slot->state == SLOT_TAKEN &&
		    (gate_guard_tap(slots->node, slot->index) < 0 ||
		     link_route_ipv4(slots->node, slot - slots->all, slot->index) < 0) &&
		    errno != ENODEV)
			return error_set(err, errno, "set up %s", slot->tap);
	return 0;
}

static void destroy(struct slot *slot)
{
	close_fd(&slot->fd);
	slot->state = SLOT_ABSENT;
}

/* It starts dirty, since its name and its address may have been in use before a crash. */
static int create(struct slots *slots, struct error *err)
{
	for (unsigned number = 0; number < address_slot_count(&slots->node->facts); number++) {
		struct slot *slot = &slots->all[number];

		if (slot->state != SLOT_ABSENT)
			continue;
		link_name_tap(slots->node, number, slot->tap);
		if ((slot->fd = link_create_tap(slot->tap)) < 0 && errno == EBUSY)
			continue;
		slot->state = SLOT_DIRTY;
		slot->may_have_list = true;
		slot->index = slot->fd < 0 ? 0 : if_nametoindex(slot->tap);
		if (slot->index && link_prepare_tap(slots->node, number, slot->index) == 0)
			return 0;
		destroy(slot);
		return error_set(err, errno, "create the TAP %s", slot->tap);
	}
	error_set(err, 0,
		  "every address in %s is in use; stop some sandboxes, or give 'sbx up' a larger "
		  "--subnet",
		  cidr_text(&slots->node->facts.subnet));
	err->code = EAGAIN;
	return -1;
}

static bool is_dirty(void *context, const struct cidr *address)
{
	struct slots *slots = context;
	unsigned number = address_to_slot(&slots->node->facts, address);

	if (address->family == AF_INET6) {
		for (unsigned i = 0; i < slots->released_count; i++)
			if (cidr_equal(address, &slots->released[i]))
				return true;
		return false;
	}
	return number < MONITORS_MAX && slots->all[number].state == SLOT_DIRTY;
}

static int purge(struct slots *slots, struct error *err)
{
	autobuffer struct buffer commands = { 0 };

	for_each_slot(slot, slots) {
		if (slot->state == SLOT_DIRTY && slot->may_have_list)
			tap_sets_remove_list(&commands, slots->node, slot->tap);
		if (slot->state == SLOT_DIRTY)
			tap_sets_reset_counts(&commands, slots->node, slot->tap);
	}
	if (!nft_run(buffer_text(&commands), err))
		return -1;
	if (conntrack_purge(is_dirty, slots) < 0)
		return error_set(err, errno, "purge tracked connections");
	slots->released_count = 0;
	for_each_slot(slot, slots) {
		if (slot->state == SLOT_DIRTY) {
			slot->state = SLOT_READY;
			slot->may_have_list = false;
		}
	}
	return 0;
}

/* Frames for its last sandbox may still be queued. The next one's monitor shares the flags. */
static bool discard_frames(int fd)
{
	char frame[256];

	if (set_nonblocking(fd) < 0)
		return false;
	for (unsigned i = 0; i < 4096; i++)
		if (read(fd, frame, sizeof(frame)) < 0 && errno != EINVAL)
			return errno == EAGAIN;
	return false;
}

/* A sandbox that resumes has its IPv6 address again. */
static void spare_from_purge(struct slots *slots, const char *id)
{
	struct cidr address = address_of_id(&slots->node->facts, id);

	for (unsigned i = 0; i < slots->released_count; i++)
		if (cidr_equal(&address, &slots->released[i]))
			slots->released[i] = slots->released[--slots->released_count];
}

/* Requests have outrun the upkeep, so more of them are likely to follow. */
static int make_several_ready(struct slots *slots, struct error *err)
{
	while (count_in(slots, SLOT_DIRTY) < READY_MIN && create(slots, err) == 0)
		continue;
	return first_in(slots, SLOT_DIRTY) ? purge(slots, err) : -1;
}

static struct slot *take(struct slots *slots, const char *id, struct error *err)
{
	for (unsigned tries = 0; tries <= SPARES_MAX; tries++) {
		if (!first_in(slots, SLOT_READY) && make_several_ready(slots, err) < 0)
			return NULL;

		struct slot *slot = first_in(slots, SLOT_READY);

		if (slot && discard_frames(slot->fd)) {
			slot->state = SLOT_TAKEN;
			slot->fingerprint = 0;
			memcpy(slot->id, id, MACHINE_ID_SIZE);
			spare_from_purge(slots, id);
			return slot;
		}
		if (slot)
			destroy(slot);
	}
	error_set(err, EIO, "find a TAP that works");
	return NULL;
}

static int set_mode(struct slots *slots, struct slot *slot, enum net_mode mode,
		    uint64_t fingerprint)
{
	autofree char *alias = xasprintf("%s %" PRIx64, slot->id, fingerprint);

	slot->fingerprint = fingerprint;
	return link_set(slots->node, slot->index, mode, alias);
}

static void forget_rules(struct slot *slot)
{
	free(slot->rules);
	slot->rules = NULL;
}

static void add_resolved(struct buffer *commands, const struct slots *slots, struct slot *slot,
			 const struct net_request *request)
{
	const struct net_rule *addresses = request->rules + request->rule_count;

	recent_add(&slot->resolved, addresses, request->resolved_count);
	tap_sets_add_resolved(commands, slots->node, slot->tap, addresses, request->resolved_count);
}

static int write_list(struct slots *slots, struct slot *slot, const struct net_request *request,
		      struct error *err)
{
	autobuffer struct buffer commands = { 0 };

	slot->may_have_list = true;
	slot->rule_count = request->rule_count;
	slot->rules = xcalloc(slot->rule_count + 1, sizeof(struct net_rule));
	memcpy(slot->rules, request->rules, slot->rule_count * sizeof(struct net_rule));
	tap_sets_put_list(&commands, slots->node, slot->tap, slot->rules, slot->rule_count,
			  slot->fingerprint == request->fingerprint);
	add_resolved(&commands, slots, slot, request);
	return nft_run(commands.data, err) ? 0 : -1;
}

struct slot *slots_attach(struct slots *slots, const char *id, const struct net_request *request,
			  struct error *err)
{
	struct slot *slot = slots_find(slots, id) ?: take(slots, id, err);

	slots->upkeep_failed = false;
	if (!slot)
		return NULL;
	forget_rules(slot);
	if (slot->fingerprint != request->fingerprint)
		recent_free(&slot->resolved);
	if (request->mode != NET_ALLOW_LIST || write_list(slots, slot, request, err) == 0) {
		if (link_route_ipv6(slots->node, slot->index, id, true) == 0 &&
		    set_mode(slots, slot, request->mode, request->fingerprint) == 0)
			return slot;
		error_set(err, errno, "set up %s", slot->tap);
	}
	set_mode(slots, slot, NET_NONE, 0);
	return NULL;
}

int slots_add_resolved(struct slots *slots, struct slot *slot, const struct net_request *request,
		       struct error *err)
{
	autobuffer struct buffer commands = { 0 };

	if (!slot->rules || slot->fingerprint != request->fingerprint)
		return error_set(err, ESTALE, "add to an allow-list that has changed");
	add_resolved(&commands, slots, slot, request);
	return nft_run(buffer_text(&commands), err) ? 0 : -1;
}

void slots_release(struct slots *slots, struct slot *slot)
{
	forget_rules(slot);
	recent_free(&slot->resolved);
	link_route_ipv6(slots->node, slot->index, slot->id, false);
	if (slots->node->facts.ipv6.family && slots->released_count < MONITORS_MAX)
		slots->released[slots->released_count++] =
			address_of_id(&slots->node->facts, slot->id);
	slot->state = SLOT_DIRTY;
	if (slot->fd < 0 || link_set(slots->node, slot->index, GROUP_SPARE, "") < 0)
		destroy(slot);
}

void slots_restore_lists(struct slots *slots)
{
	struct net_rule resolved[NET_RESOLVED_MAX];
	struct error err;

	for_each_slot(slot, slots) {
		autobuffer struct buffer commands = { 0 };

		if (!slot->rules)
			continue;
		tap_sets_put_list(&commands, slots->node, slot->tap, slot->rules, slot->rule_count,
				  true);
		tap_sets_add_resolved(&commands, slots->node, slot->tap, resolved,
				      recent_list(&slot->resolved, resolved));
		if (!nft_run(commands.data, &err))
			log_line("sandbox %s: %s", slot->id, err.text);
	}
}

void slots_cut_off(struct slots *slots)
{
	for (unsigned mode = 0; mode < GROUP_SPARE; mode++)
		link_delete_group(slots->node, mode);
}

bool slots_need_upkeep(const struct slots *slots)
{
	unsigned ready = count_in(slots, SLOT_READY), dirty = count_in(slots, SLOT_DIRTY);

	return !slots->upkeep_failed &&
	       (ready < READY_MIN || dirty >= SPARES_WANTED || ready > SPARES_MAX);
}

bool slots_are_scarce(const struct slots *slots)
{
	return count_in(slots, SLOT_READY) < READY_MIN / 2;
}

void slots_keep_up(struct slots *slots)
{
	unsigned ready = count_in(slots, SLOT_READY), dirty = count_in(slots, SLOT_DIRTY);
	struct error err;

	if (ready > SPARES_MAX) {
		destroy(first_in(slots, SLOT_READY));
		return;
	}
	if (ready + dirty < SPARES_WANTED && create(slots, &err) == 0)
		return;
	/* A request that finds no slot ready tries for itself, and reports what it meets. */
	slots->upkeep_failed = !dirty || purge(slots, &err) < 0;
}

bool slots_close(struct slots *slots)
{
	link_delete_group(slots->node, GROUP_SPARE);
	for_each_slot(slot, slots)
		if (slot->state != SLOT_ABSENT)
			close_fd(&slot->fd);
	return link_list_taps(slots->node, NULL, NULL) == 0;
}
