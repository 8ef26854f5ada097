/* The node's metrics, in Prometheus' text format. */
#include <inttypes.h>
#include <sys/statvfs.h>

#include "api/account/usage.h"
#include "api/model/paths.h"
#include "api/routes/router.h"
#include "api/sandbox/spares.h"

#define PROMISED(column)             \
	"SELECT NULL, total(" column \
	") FROM (SELECT " SQL_HELD_BY("s") " FROM sandboxes s WHERE state != 'deleting')"
#define COUNT_BY_STATE(table, states)                \
	"SELECT value, (SELECT count(*) FROM " table \
	" WHERE state = value) FROM json_each('" states "')"

static const struct {
	const char *name, *help;
	const char *query; /* of a state or NULL, and a number */
} stored[] = {
	{ "sandboxes", "Sandboxes, by state.",
	  COUNT_BY_STATE("sandboxes",
			 "[\"creating\", \"running\", \"paused\", \"stopped\", \"crashed\"]") },
	{ "accounts", "Accounts, by state.", COUNT_BY_STATE("accounts", "[\"open\", \"closed\"]") },
	{ "snapshots", "Snapshots.", "SELECT NULL, count(*) FROM snapshots" },
	{ "vcpus", "vCPUs of running sandboxes.", PROMISED("cpus") },
	{ "memory_promised_bytes", "Memory of running and paused sandboxes.",
	  PROMISED("memory_mib * 1048576") },
	{ "webhook_deliveries_pending", "Events that wait to be delivered.",
	  "SELECT NULL, count(*) FROM deliveries WHERE due_ns IS NOT NULL" },
};

static void put_head(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP sandboxer_%s %s\n# TYPE sandboxer_%s %s\n", name, help, name,
		      type);
}

static void put_gauge(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	put_head(out, name, "gauge", help);
	buffer_printf(out, "sandboxer_%s %" PRIu64 "\n", name, value);
}

static int put_stored(sqlite3 *db, struct buffer *out, struct error *err)
{
	int found = 0;

	for (size_t i = 0; i < ARRAY_SIZE(stored) && found == 0; i++) {
		autofinalize sqlite3_stmt *query = db_query(db, err, stored[i].query, "");

		put_head(out, stored[i].name, "gauge", stored[i].help);
		while ((found = db_step(query, err)) > 0) {
			buffer_printf(out, "sandboxer_%s", stored[i].name);
			if (*db_text(query, 0))
				buffer_printf(out, "{state=\"%s\"}", db_text(query, 0));
			buffer_printf(out, " %lld\n", sqlite3_column_int64(query, 1));
		}
	}
	return found;
}

void route_node_metrics(struct request *request)
{
	const struct daemon *daemon = request->daemon;
	autobuffer struct buffer out = { 0 };
	struct statvfs pool = { 0 };
	struct error err;

	if (put_stored(daemon->db, &out, &err) < 0) {
		answer_failure(request->exchange, &err);
		return;
	}
	statvfs(PATH_SANDBOXES, &pool);
	put_gauge(&out, "memory_limit_bytes", "The most that can be promised.",
		  daemon->setup->memory_limit_mib * MIB);
	put_gauge(&out, "pool_free_bytes", "Space left for disks and saved memory.",
		  (uint64_t)pool.f_bavail * pool.f_frsize);
	put_gauge(&out, "ready_sandboxes", "Sandboxes that were started ahead.",
		  spares_count(daemon, true));
	put_head(&out, "api_answers_total", "counter",
		 "Answers of the API, by the class of their status.");
	for (unsigned digit = 2; digit < ARRAY_SIZE(daemon->answers_by_class); digit++)
		buffer_printf(&out, "sandboxer_api_answers_total{class=\"%uxx\"} %" PRIu64 "\n",
			      digit, daemon->answers_by_class[digit]);
	exchange_answer(request->exchange, 200, "Content-Type: text/plain; version=0.0.4\r\n",
			out.data, out.len);
}
