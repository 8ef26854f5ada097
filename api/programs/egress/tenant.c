#include "api/programs/egress/tenant.h"

#include "api/base/loop.h"
#include "api/programs/egress/connection.h"
#include "api/programs/egress/control.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#define SWEEP_MS 1000
/* It is counted in the kernel's ticks, so a turn ends with the first that it meets. */
#define TURN_NS NS_PER_MS
/* Records go out soon, but a busy sandbox's are gathered for longer. */
#define REPORT_SOON_MS 20
#define REPORT_LATE_MS 2000
#define REPORTS_BURST 100
/* In one report. Further events lose their paths, and then their names. */
#define DETAILED_RECORDS_MAX 128
#define NAMED_RECORDS_MAX 256

static LIST_HEAD(, tenant) tenants;

struct tenant *tenant_find(const struct cidr *address)
{
	struct tenant *tenant;

	LIST_FOREACH(tenant, &tenants, link)
		if (cidr_equal(&tenant->addresses[address->family == AF_INET6], address))
			break;
	return tenant;
}

static void send_records(evutil_socket_t fd, short what, void *context)
{
	struct tenant *tenant = context;
	autobuffer struct buffer lines = { 0 };
	const char *key;
	json_t *record;

	json_object_foreach(tenant->records, key, record) {
		net_log_put_line(&lines, record);
		if (lines.len < EGRESS_TEXT_MAX / 2 &&
		    json_object_iter_next(tenant->records, json_object_key_to_iter(key)))
			continue;
		control_send_records(tenant->id, &lines);
		buffer_consume(&lines, lines.len);
	}
	json_object_clear(tenant->records);
}

void tenant_note(struct tenant *tenant, struct net_event event)
{
	const uint64_t cost = REPORT_LATE_MS * NS_PER_MS;
	bool is_first = !json_object_size(tenant->records);

	if (!tenant->rules.keeps_log)
		return;
	event.first_ms = event.last_ms = clock_wall_ns() / NS_PER_MS;
	if (!net_log_add(tenant->records, &event, DETAILED_RECORDS_MAX)) {
		event.method = event.path = NULL;
		if (!net_log_add(tenant->records, &event, NAMED_RECORDS_MAX)) {
			event.name = event.address = event.secrets = NULL;
			event.port = event.status = 0;
			event.reason = "there were too many to list";
			net_log_add(tenant->records, &event, SIZE_MAX);
		}
	}
	if (!is_first)
		return;

	uint64_t now = clock_now_ns();
	bool is_busy = tenant->paid_until_ns > now + REPORTS_BURST * cost;

	tenant->paid_until_ns = MAX(tenant->paid_until_ns, now) + (is_busy ? 0 : cost);
	timer_set(tenant->report, is_busy ? REPORT_LATE_MS : REPORT_SOON_MS);
}

static void sweep(evutil_socket_t fd, short what, void *context)
{
	struct tenant *tenant = context;
	struct connection *each, *largest;
	size_t total = 0;

	LIST_FOREACH(each, &tenant->connections, link)
		total += each->memory = connection_memory(each);
	while (total > TENANT_MEMORY_MAX && (largest = LIST_FIRST(&tenant->connections))) {
		LIST_FOREACH(each, &tenant->connections, link)
			if (each->memory > largest->memory)
				largest = each;
		total -= largest->memory;
		largest->memory = 0;
		connection_cut(largest, "refused",
			       "the sandbox's connections held more than 256 MiB that nobody read");
	}
	if (tenant->connection_count)
		timer_set(tenant->sweep, SWEEP_MS);
}

static void leave_line(struct tenant *tenant, struct connection *connection)
{
	if (connection->is_in_line)
		TAILQ_REMOVE(&tenant->line, connection, in_line);
	connection->is_in_line = false;
}

/* By a timer, so that the loop looks at all sockets first. */
bool tenant_has_time_for(struct tenant *tenant, struct connection *connection)
{
	if (tenant->spent_ns < TURN_NS)
		return true;
	if (!connection->is_in_line)
		TAILQ_INSERT_TAIL(&tenant->line, connection, in_line);
	connection->is_in_line = true;
	if (!evtimer_pending(tenant->next_turn, NULL))
		timer_set(tenant->next_turn, 0);
	return false;
}

static void free_if_unused(struct tenant *tenant);

static void take_turn(evutil_socket_t fd, short what, void *context)
{
	struct tenant *tenant = context;

	tenant->spent_ns = 0;
	tenant->is_taking_turn = true;
	for (struct connection *first;
	     (first = TAILQ_FIRST(&tenant->line)) && tenant_has_time_for(tenant, first);) {
		leave_line(tenant, first);
		connection_pump(first);
	}
	tenant->is_taking_turn = false;
	free_if_unused(tenant);
}

static void free_if_unused(struct tenant *tenant)
{
	if (!tenant->is_gone || tenant->connection_count || tenant->is_taking_turn)
		return;
	send_records(-1, 0, tenant);
	event_free(tenant->sweep);
	event_free(tenant->next_turn);
	event_free(tenant->report);
	json_decref(tenant->records);
	rules_free(&tenant->rules);
	free(tenant);
}

struct tenant *tenant_update(const struct egress_message *message, struct node_rules *node,
			     json_t *description)
{
	struct tenant *tenant = tenant_find(message->addresses);
	struct connection *each;

	if (tenant && memcmp(tenant->id, message->id, sizeof(message->id)) != 0) {
		tenant_remove(tenant);
		tenant = NULL;
	}
	if (!tenant) {
		tenant = xcalloc(1, sizeof(*tenant));
		memcpy(tenant->id, message->id, sizeof(message->id));
		memcpy(tenant->addresses, message->addresses, sizeof(tenant->addresses));
		tenant->sweep = timer_new(sweep, tenant);
		tenant->report = timer_new(send_records, tenant);
		tenant->next_turn = timer_new(take_turn, tenant);
		TAILQ_INIT(&tenant->line);
		tenant->records = json_object();
		LIST_INSERT_HEAD(&tenants, tenant, link);
	}
	rules_free(&tenant->rules);
	tenant->rules = rules_read(node, description);
	LIST_FOREACH(each, &tenant->connections, link)
		connection_review(each);
	return tenant;
}

void tenant_remove(struct tenant *tenant)
{
	struct connection *each;

	LIST_REMOVE(tenant, link);
	tenant->is_gone = true;
	LIST_FOREACH(each, &tenant->connections, link)
		connection_cut(each, NULL, NULL);
	free_if_unused(tenant);
}

void tenant_add_connection(struct tenant *tenant, struct connection *connection)
{
	LIST_INSERT_HEAD(&tenant->connections, connection, link);
	tenant->connection_count++;
	if (!evtimer_pending(tenant->sweep, NULL))
		timer_set(tenant->sweep, SWEEP_MS);
}

void tenant_drop_connection(struct tenant *tenant, struct connection *connection)
{
	leave_line(tenant, connection);
	LIST_REMOVE(connection, link);
	tenant->connection_count--;
	free_if_unused(tenant);
}
