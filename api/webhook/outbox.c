#include "api/webhook/outbox.h"

#include "api/sandbox/life.h"

const char *const event_types[EVENT_TYPES] = { "sandbox.created", "sandbox.ready",
					       "sandbox.paused",  "sandbox.stopped",
					       "sandbox.resumed", "sandbox.forked",
					       "sandbox.expired", "sandbox.crashed",
					       "sandbox.deleted", "snapshot.saved" };

#define TRIGGER "CREATE TEMP TRIGGER IF NOT EXISTS "
/* Ids only, so that the log has nothing that a deletion would have to reach. */
#define SANDBOX_DATA "json_object('sandboxId', new.id, 'parentId', new.parent_id)"
#define SNAPSHOT_DATA                                                                  \
	"json_object('snapshotId', new.id, 'sandboxId', new.sandbox_id, 'automatic', " \
	"json(iif(new.name IS NULL, 'true', 'false')))"
/* types is a JSON array, in which null stands for nothing. */
#define EMIT(types, data)                                                                 \
	" BEGIN INSERT INTO deliveries (id, webhook_id, type, data, created_ns, due_ns) " \
	"SELECT 'msg_' || lower(hex(randomblob(16))), w.id, t.value, " data               \
	", now_ns(), now_ns() "                                                           \
	"FROM webhooks w, json_each(" types ") t WHERE w.account = new.account AND "      \
	"w.disabled_reason IS NULL AND "                                                  \
	"instr(w.events, '\"' || t.value || '\"') ORDER BY t.key; END;"
#define TYPES_OF_CHANGE                                                                         \
	"CASE WHEN new.state = 'running' AND old.state = 'creating' "                           \
	"THEN json_array('sandbox.ready', iif(new.parent_id IS NULL, NULL, 'sandbox.forked')) " \
	"WHEN new.state = 'running' THEN json_array('sandbox.resumed') "                        \
	"WHEN new.state = 'deleting' THEN json_array('sandbox.deleted') "                       \
	"ELSE json_array(iif(new.state_reason LIKE '" LIFETIME_ENDED                            \
	"%', 'sandbox.expired', NULL), 'sandbox.' || new.state) END"

int outbox_arm(sqlite3 *db, struct error *err)
{
	static const char *const triggers[] = {
		TRIGGER "on_creation AFTER INSERT ON main.sandboxes" EMIT(
			"json_array('sandbox.created')", SANDBOX_DATA),
		TRIGGER "on_change AFTER UPDATE OF state ON main.sandboxes WHEN new.state != "
			"old.state" EMIT(TYPES_OF_CHANGE, SANDBOX_DATA),
		TRIGGER "on_snapshot AFTER INSERT ON main.snapshots" EMIT(
			"json_array('snapshot.saved')", SNAPSHOT_DATA),
	};

	for (size_t i = 0; i < ARRAY_SIZE(triggers); i++)
		if (db_execute(db, triggers[i], err) < 0)
			return -1;
	return 0;
}

int outbox_open(sqlite3 *db, struct error *err)
{
	int64_t count = db_number(db_query(db, err, "SELECT count(*) FROM webhooks", ""), err);

	return count > 0 ? outbox_arm(db, err) : (int)count;
}
