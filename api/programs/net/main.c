/*
 * sbx-net: the part of sbxd's root helper that keeps the host's network. It is a process of its
 * own, so that a slow change to nftables holds up no monitor. Its standard input is the daemon's
 * socket.
 */
#include <poll.h>
#include <stdio.h>

#include "api/programs/net/forwarding.h"
#include "api/programs/net/gate.h"
#include "api/programs/net/neighbours.h"
#include "api/programs/net/obstacles.h"
#include "api/programs/net/slots.h"
#include "api/programs/net/table.h"
#include "api/programs/net/tap_sets.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/unixsock.h"

/* Upkeep waits for this much quiet, so that it does not compete with the start that caused it. */
#define QUIET_MS 30

static struct node node;
static struct slots slots;
static struct neighbours neighbours = { .firewalld_pidfd = -1 };

static bool is_valid_rule(const struct net_rule *rule)
{
	bool is_for_ports = rule->action == NET_LEAD || rule->action == NET_LEAD_IF_OPEN;

	if (rule->action >= NET_OPEN_RESOLVED)
		return rule->action == NET_OPEN_RESOLVED;
	return rule->port <= rule->last_port && !rule->port == !rule->last_port &&
	       (is_for_ports ? !rule->range.family && rule->port : cidr_is_valid(&rule->range));
}

static bool is_well_formed(const struct net_request *request, size_t len, const char *id)
{
	bool needs_id =
		request->operation != NET_DESCRIBE && request->operation != NET_FIND_OBSTACLES;

	if (request->rule_count > NET_RULES_MAX || request->resolved_count > NET_RESOLVED_MAX ||
	    len != net_request_size(request) || request->mode > NET_ALLOW_LIST ||
	    (needs_id && !is_machine_id(id)))
		return false;
	for (unsigned i = 0; i < request->rule_count + request->resolved_count; i++)
		if (!is_valid_rule(&request->rules[i]) ||
		    (i >= request->rule_count && request->rules[i].action != NET_OPEN))
			return false;
	return true;
}

static int attach(const char *id, const struct net_request *request, struct net_reply *reply,
		  struct fd_list *fds, struct error *err)
{
	const struct slot *slot = slots_attach(&slots, id, request, err);

	if (!slot)
		return -1;
	reply->slot = slot - slots.all;
	*fds = (struct fd_list){ slot->fd >= 0, { slot->fd } };
	return 0;
}

static int find_obstacles(struct net_reply *reply, struct error *err)
{
	autobuffer struct buffer lines = { 0 };
	int result = obstacles_find(&node, &lines, err);

	snprintf(reply->text, sizeof(reply->text), "%s", buffer_text(&lines));
	return result;
}

static int carry_out(const char *id, const struct net_request *request, struct net_reply *reply,
		     struct fd_list *fds, struct error *err)
{
	if (request->operation == NET_DESCRIBE) {
		*fds = node.sockets;
		return 0;
	}
	if (request->operation == NET_FIND_OBSTACLES)
		return find_obstacles(reply, err);
	if (request->operation == NET_ATTACH)
		return attach(id, request, reply, fds, err);

	struct slot *slot = slots_find(&slots, id);

	if (!slot)
		return error_set(err, ESRCH, "find the TAP of %s", id);
	switch (request->operation) {
	case NET_ADD_RESOLVED:
		return slots_add_resolved(&slots, slot, request, err);
	case NET_REPLACE:
		return slots_attach(&slots, id, request, err) ? 0 : -1;
	case NET_COUNT:
		reply->blocked_packets = tap_sets_count(&node, slot->tap, "blocked");
		reply->forged_packets = tap_sets_count(&node, slot->tap, "forged");
		return 0;
	case NET_RELEASE:
		slots_release(&slots, slot);
		return 0;
	default:
		return error_set(err, EINVAL, "read the request");
	}
}

static void answer(struct net_reply *reply, const struct fd_list *fds, const struct error *failure)
{
	reply->facts = node.facts;
	if (failure) {
		reply->error = failure->code ?: EIO;
		snprintf(reply->text, sizeof(reply->text), "%.999s", failure->text);
	}
	unix_send(STDIN_FILENO, reply, sizeof(*reply), fds);
}

/* False once sbxd has gone. */
static bool serve_request(void)
{
	struct {
		struct net_request request;
		char excess; /* shows a message that is too long */
	} message = { 0 };
	ssize_t len = read(STDIN_FILENO, &message, sizeof(message));
	struct net_reply reply = { .serial = message.request.serial };
	struct fd_list fds = { 0 };
	char id[MACHINE_ID_SIZE] = "";
	struct error err;

	if (len <= 0)
		return false;
	memcpy(id, message.request.id, MACHINE_ID_DIGITS);

	int result = is_well_formed(&message.request, len, id)
			     ? carry_out(id, &message.request, &reply, &fds, &err)
			     : error_set(&err, EINVAL, "read the request");

	answer(&reply, &fds, result < 0 ? &err : NULL);
	return true;
}

static int restore_table(struct error *err)
{
	if (table_install(&node, err) < 0) {
		slots_cut_off(&slots);
		return -1;
	}
	slots_restore_lists(&slots);
	log_line("something flushed the nftables table %s; it is back", node.table);
	return 0;
}

static int follow_links(struct error *err)
{
	int changed = attached_watch_update(&node.closed);

	if (changed < 0)
		return error_set(err, errno, "read the host's addresses and routes");
	/* That fails if the table has been flushed just now. */
	return changed && table_update_closed(&node, err) < 0 ? restore_table(err) : 0;
}

static int follow_tables(int watch_fd, struct error *err)
{
	bool others_have_changed;
	bool was_lost = table_was_lost(&node, watch_fd, &others_have_changed);

	if (others_have_changed)
		neighbours_note_change(&neighbours);
	return was_lost ? restore_table(err) : 0;
}

/* The guards go up before forwarding comes on again. */
static int review_neighbours(struct error *err)
{
	if (!neighbours.review_ns || clock_ms_until(neighbours.review_ns))
		return 0;
	if (neighbours_review(&neighbours, &node) && table_install(&node, err) < 0)
		return -1;
	return forwarding_keep_on(&node, err);
}

static int time_to_wait(int for_upkeep)
{
	if (slots_need_upkeep(&slots))
		return for_upkeep;
	return neighbours.review_ns ? clock_ms_until(neighbours.review_ns) : -1;
}

static int serve(int watch_fd, struct error *err)
{
	struct pollfd events[] = { { watch_fd, POLLIN, 0 },
				   { STDIN_FILENO, POLLIN, 0 },
				   { node.closed.fd, POLLIN, 0 },
				   { neighbours.routing_fd, POLLIN, 0 } };

	for (int timeout = 0;;) {
		int ready = poll(events, ARRAY_SIZE(events), time_to_wait(timeout));

		if (events[3].revents)
			neighbours_read_routing(&neighbours, &node);
		if ((events[0].revents && follow_tables(watch_fd, err) < 0) ||
		    (events[2].revents && follow_links(err) < 0) || review_neighbours(err) < 0)
			return -1;
		if (events[1].revents && !serve_request())
			return 0;
		if (ready == 0 && slots_need_upkeep(&slots))
			slots_keep_up(&slots);
		if (events[1].revents)
			timeout = slots_are_scarce(&slots) ? 0 : QUIET_MS;
		else if (!ready)
			timeout = 0;
	}
}

/* The table stays for as long as any sandbox runs. */
static void leave(void)
{
	if (!slots_close(&slots))
		return;
	neighbours_leave(&neighbours, &node);
	gate_remove(&node);
	node_close(&node);
	forwarding_restore(&node);
	table_remove(&node);
}

/* Gives the socket that watches the table. */
static int set_up(struct error *err)
{
	autoclose int watch_fd = table_watch();

	if (watch_fd < 0)
		return error_set(err, errno, "watch nftables");
	if (forwarding_plan(&node, err) < 0 || table_install(&node, err) < 0 ||
	    gate_install(&node, err) < 0 || slots_reconnect(&slots, err) < 0 ||
	    forwarding_turn_on(&node, err) < 0 || neighbours_meet(&neighbours, &node, err) < 0)
		return -1;
	return take_fd(&watch_fd);
}

int main(void)
{
	struct error err;

	log_init("sbx-net", true);
	if (isatty(STDIN_FILENO) ||
	    read(STDIN_FILENO, &node.settings, sizeof(node.settings)) != sizeof(node.settings)) {
		log_line("this is a part of sbxd, which starts it");
		return 2;
	}
	if (node_open(&node, &err) < 0 || slots_init(&slots, &node, &err) < 0) {
		answer(&(struct net_reply){ 0 }, NULL, &err);
		return 1;
	}

	int watch_fd = set_up(&err), result = MIN(watch_fd, 0);

	answer(&(struct net_reply){ 0 }, NULL, result < 0 ? &err : NULL);
	if (result == 0 && (result = serve(watch_fd, &err)) < 0)
		log_line("%s", err.text);
	leave();
	return result < 0;
}
