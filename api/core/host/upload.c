#include "api/core/host/upload.h"

#include "api/core/quota.h"
#include "api/core/unlisted.h"
#include "api/node/node.h"
#include "lib/base/fdio.h"

#define ROOM_CHECK_BYTES (8 * MIB)
#define WAITING_HIGH MIB

/* One job at a time writes what came during the last. The file is opened and closed by those too.
 */
struct upload {
	LIST_ENTRY(upload) link;
	struct job job;
	struct call *call;
	const char *what;
	unsigned max_gib;
	upload_handler *on_complete;
	int fd;
	uint64_t size;
	struct buffer waiting, being_written;
	bool is_busy, is_complete, is_given_up;
};

static LIST_HEAD(, upload) uploads;

static void go_on(struct upload *upload);

unsigned upload_count(int64_t account)
{
	const struct upload *each;
	unsigned count = 0;

	LIST_FOREACH(each, &uploads, link)
		count += each->call->caller.account.serial == account && !each->call->is_answered;
	return count;
}

/* All that its account is sending counts towards the quota. */
static int require_room(const struct upload *upload, uint64_t bytes_to_come, struct error *err)
{
	int64_t account = upload->call->caller.account.serial;
	const struct upload *each;
	uint64_t bytes = bytes_to_come;

	if (upload->size + bytes_to_come > upload->max_gib * GIB)
		return fault_set(err, FAULT_TOO_LARGE, "%s has at most %u GiB; make it smaller",
				 upload->what, upload->max_gib);
	LIST_FOREACH(each, &uploads, link)
		bytes += each->call->caller.account.serial == account && !each->call->is_answered
				 ? each->size
				 : 0;
	return storage_require_room(err)
		       ?: quota_admit_disk(upload->call->core->store, account, bytes / MIB, err);
}

static int write_piece(struct job *job, struct error *err)
{
	struct upload *upload = container_of(job, struct upload, job);
	autobuffer struct buffer piece = upload->being_written;

	if (upload->is_given_up)
		close_fd(&upload->fd);
	else if (upload->fd < 0 && (upload->fd = storage_open_scratch(err)) < 0)
		return -1;
	else if (write_full(upload->fd, piece.data, piece.len) < 0)
		return error_set(err, errno, "store %s", upload->what);
	return 0;
}

static void on_written(struct job *job, const struct error *failure)
{
	struct upload *upload = container_of(job, struct upload, job);

	upload->is_busy = false;
	if (failure)
		call_fail(upload->call, failure);
	go_on(upload);
}

static void finish(struct upload *upload)
{
	struct call *call = upload->call;

	LIST_REMOVE(upload, link);
	call->hooks = NULL;
	if (!call->is_answered)
		upload->on_complete(call, upload->fd);
	call_release(call);
	buffer_free(&upload->waiting);
	free(upload);
}

static void go_on(struct upload *upload)
{
	bool is_over = upload->call->is_answered, is_open = upload->fd >= 0;

	if (is_over ? !is_open : is_open && upload->is_complete && !upload->waiting.len) {
		finish(upload);
	} else if (is_over || !is_open || upload->waiting.len) {
		upload->is_given_up = is_over;
		upload->being_written = upload->waiting;
		upload->waiting = (struct buffer){ 0 };
		upload->is_busy = true;
		upload->job = (struct job){ .work = write_piece, .done = on_written };
		job_start(&upload->job);
		call_hold_body(upload->call, false);
	}
}

static void on_abandoned(struct call *call)
{
	struct upload *upload = call->context;

	if (!upload->is_busy)
		go_on(upload);
}

static void on_body(struct call *call, bool complete)
{
	struct upload *upload = call->context;
	uint64_t before = upload->size;
	struct error err;

	upload->size += call->body->len;
	upload->is_complete = complete;
	buffer_append(&upload->waiting, buffer_text(call->body), call->body->len);
	buffer_consume(call->body, call->body->len);
	if ((upload->size / ROOM_CHECK_BYTES != before / ROOM_CHECK_BYTES ||
	     upload->size > upload->max_gib * GIB) &&
	    require_room(upload, 0, &err) < 0)
		call_fail(call, &err);
	if (upload->is_busy)
		call_hold_body(call, upload->waiting.len >= WAITING_HIGH);
	else
		go_on(upload);
}

void upload_begin(struct call *call, const char *what, unsigned max_gib,
		  upload_handler *on_complete)
{
	static const struct call_hooks hooks = { on_body, .on_abandoned = on_abandoned };
	struct upload *upload = xcalloc(1, sizeof(*upload));
	struct error err;

	*upload = (struct upload){ .call = call_keep(call), what, max_gib, on_complete, .fd = -1 };
	LIST_INSERT_HEAD(&uploads, upload, link);
	call->hooks = &hooks;
	call->context = upload;
	if (require_room(upload, call->body_bytes, &err) < 0)
		call_fail(call, &err);
	go_on(upload);
}

static void close_unheard(struct call *call)
{
	close((int)number_field(call->result, "fd"));
}

static void answer_descriptor(struct call *call, int fd)
{
	call->result = json_pack("{si}", "fd", fd);
	call->on_unheard = close_unheard;
	call_give(call, json_incref(call->result));
}

void op_keep_upload(struct call *call)
{
	if (upload_count(call->caller.account.serial) < IMPORTS_AT_ONCE * IMPORTS_AT_ONCE)
		upload_begin(call, "an upload for a build", number_field(call->input, "maxGib"),
			     answer_descriptor);
	else
		call_refuse(call, FAULT_UNAVAILABLE,
			    "too many uploads are running; wait for one to end");
}
