#include <limits.h>

#include "api/account/quota.h"
#include "api/auth/access.h"
#include "api/image/import.h"
#include "api/routes/pending.h"
#include "api/secrets/account_secrets.h"
#include "api/secrets/share.h"
#include "lib/base/cleanup.h"
#include "lib/base/printable.h"
#include "lib/proto/wire.h"

#define CHOICES_MAX 10000
#define CHOICES_BYTES_MAX MIB

static void answer_shared(struct pending *pending)
{
	struct exchange *exchange = pending->exchange;
	struct error err;

	if (access_note(pending->daemon->db, exchange, ACCESS_SHARE_CODE, exchange->tag.subject, "",
			&err) < 0)
		answer_failure(exchange, &err);
	else
		answer_json(exchange, 201, json_pack("{ss}", "code", pending->subject));
}

static void answer_refused(struct waiter *waiter, json_t *finds)
{
	struct pending *pending = container_of(waiter, struct pending, waiter);
	autobuffer struct buffer message = { 0 };
	json_t *paths = json_array(), *find;
	size_t i;

	buffer_printf(&message,
		      "the snapshot was not shared; name each of these, or a folder above "
		      "it, with --leave-out or --keep (leaveOut or keep in the API):");
	json_array_foreach(finds, i, find) {
		if (i == TELLTALE_FINDS_MAX) {
			buffer_printf(&message, "\n  and more");
			break;
		}

		autofree char *path = printable_text(text_field(find, "path"));
		autofree char *what = printable_text(text_field(find, "what"));

		buffer_printf(&message, "\n  %s holds %s", path, what);
		json_array_append(paths, json_object_get(find, "path"));
	}
	buffer_printf(&message,
		      "\nA variable that is no secret can be set again with --not-secret.");
	answer_json(pending->exchange, 409,
		    json_pack("{s{ss ss so}}", "error", "code", "conflict", "message", message.data,
			      "paths", paths));
	free(pending);
}

static void read_paths(struct fields *f, const char *name, enum wire_tag tag,
		       struct buffer *choices)
{
	json_t *paths = fields_array(f, name, CHOICES_MAX), *entry;
	size_t i;

	json_array_foreach(paths, i, entry) {
		const char *path = json_exact_text(entry);

		if (!path || *path != '/' || strlen(path) >= PATH_MAX)
			fields_fail(f, name, "must have absolute paths of up to %d bytes",
				    PATH_MAX - 1);
		else
			wire_put_text(choices, tag, path);
	}
	if (choices->len > CHOICES_BYTES_MAX)
		fields_fail(f, name, "takes the paths past 1 MiB in all; name folders instead");
}

void route_share_snapshot(struct request *request)
{
	autosnapshot struct snapshot_row row = { 0 };
	autobuffer struct buffer choices = { 0 };
	struct daemon *daemon = request->daemon;
	struct share_order order = { .choices = &choices, .on_refused = answer_refused };
	autofree char *code = secret_draw(SHARE_PREFIX, order.hash);
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	read_paths(&f, "leaveOut", WIRE_TAG_LEAVE_OUT, &choices);
	read_paths(&f, "keep", WIRE_TAG_KEEP, &choices);
	if (!request_fields_ok(request, &f) ||
	    !request_find_snapshot(request, request->params[0], &row))
		return;
	if (!*row.name)
		answer_error(request->exchange, 409,
			     "only a named snapshot can be shared; 'sbx snapshot save' makes one");
	else if (daemon->importing >= IMPORTS_AT_ONCE)
		answer_error(request->exchange, 503,
			     "%d imports and shares are running already; wait for one to end",
			     IMPORTS_AT_ONCE);
	else if (quota_admit_disk(daemon->db, request->account, row.spec.disk_mib, &err) < 0 ||
		 !(order.secrets = account_secrets_read(daemon->db, request->account,
							request->caller.key.environments, &err)))
		answer_failure(request->exchange, &err);
	else
		share_begin(daemon, &row, &order, pending_begin(request, code, answer_shared));
}

void route_unshare_snapshot(struct request *request)
{
	autosnapshot struct snapshot_row row = { 0 };
	char id[MACHINE_ID_SIZE];
	struct error err;

	if (request_find_snapshot(request, request->params[0], &row) &&
	    request_found(request, share_of_snapshot(request->daemon->db, row.id, id, &err),
			  "share code for the snapshot", request->params[0], &err))
		answer_outcome(request->exchange, share_remove(request->daemon, id, &err), &err);
}
