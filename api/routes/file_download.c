/*
 * A file or a tree out of a sandbox. The answer begins with the first bytes, so that what fails
 * before them gets a status.
 */
#include "api/routes/archive_filter.h"
#include "api/routes/file_request.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/printable.h"

#define FILE_TYPE "application/octet-stream"
#define ARCHIVE_TYPE "application/x-tar"

struct file_download {
	struct agent_request call;
	uint64_t left;
};

struct tree_download {
	struct agent_request call;
	struct archive_filter filter;
};

static void pass_on(struct agent_request *call, const char *type, const char *data, size_t len)
{
	answer_bytes(call->exchange, type, data, len);
	agent_link_hold(call->link, exchange_is_congested(call->exchange));
	file_request_renew_timeout(call);
}

static void finish(struct agent_request *call, const char *type, const char *data, size_t len)
{
	answer_bytes(call->exchange, type, data, len);
	exchange_finish(call->exchange);
	agent_request_end(call);
}

static void on_file_frame(struct agent_request *call, const struct wire_frame *frame)
{
	struct file_download *download = container_of(call, struct file_download, call);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);

	if (frame->type == WIRE_OK) {
		finish(call, FILE_TYPE, NULL, 0);
	} else if (frame->type == WIRE_BYTES && data.len && data.len <= download->left) {
		download->left -= data.len;
		pass_on(call, FILE_TYPE, data.data, data.len);
	} else {
		agent_request_fail_on_nonsense(call);
	}
}

void route_read_file(struct request *request)
{
	static const struct agent_request_ops ops = { on_file_frame,
						      .on_connected = file_request_renew_timeout };
	struct file_download *download = xcalloc(1, sizeof(*download));
	struct buffer *frames = &download->call.frames;
	struct file_request file;

	download->call.ops = &ops;
	file_request_begin(&file, request, &download->call, WIRE_READ_FILE);
	file_request_put_path(&file, "path", WIRE_TAG_PATH);
	wire_put_number(frames, WIRE_TAG_OFFSET,
			fields_number(&file.fields, "offset", 0, INT64_MAX, 0));
	download->left = fields_number(&file.fields, "length", 1, INT64_MAX, INT64_MAX);
	wire_put_number(frames, WIRE_TAG_LENGTH, download->left);
	file_request_start(&file);
}

static struct archive_filter *filter_of(struct agent_request *call)
{
	return &container_of(call, struct tree_download, call)->filter;
}

/* The status has gone out, so the reason can travel only in the archive. */
static void on_tree_refused(struct agent_request *call, const char *message)
{
	struct archive_filter *filter = filter_of(call);

	if (!exchange_has_begun(call->exchange) || filter->in_file)
		return;
	tar_put_failure(&filter->out, message);
	answer_bytes(call->exchange, ARCHIVE_TYPE, filter->out.data, filter->out.len);
}

static void refuse_archive(struct agent_request *call, const struct error *why)
{
	autofree char *shown = printable_text(why->text);
	autofree char *message = xasprintf("the sandbox's agent sent a bad archive: %s", shown);

	on_tree_refused(call, message);
	agent_request_fail(call, message);
}

static void on_tree_frame(struct agent_request *call, const struct wire_frame *frame)
{
	struct archive_filter *filter = filter_of(call);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);
	struct buffer *out = &filter->out;
	struct error err;

	if (frame->type == WIRE_OK && filter->reader.ended) {
		tar_put_end(out);
		finish(call, ARCHIVE_TYPE, out->data, out->len);
	} else if (frame->type != WIRE_BYTES) {
		agent_request_fail_on_nonsense(call);
	} else if (tar_read(&filter->reader, data.data, data.len, &err) < 0) {
		refuse_archive(call, &err);
	} else if (out->len) {
		pass_on(call, ARCHIVE_TYPE, out->data, out->len);
		buffer_consume(out, out->len);
	}
}

static void on_tree_free(struct agent_request *call)
{
	archive_filter_free(filter_of(call));
}

void route_get_archive(struct request *request)
{
	static const struct agent_request_ops ops = { on_tree_frame, file_request_renew_timeout,
						      .on_refused = on_tree_refused,
						      .on_free = on_tree_free };
	struct tree_download *download = xcalloc(1, sizeof(*download));
	struct file_request file;

	download->call.ops = &ops;
	file_request_begin(&file, request, &download->call, WIRE_PACK_TREE);
	file_request_put_path(&file, "path", WIRE_TAG_PATH);
	file_request_put_flag(&file, "hardLinks", WIRE_TAG_HARD_LINKS);
	archive_filter_init(&download->filter, fields_bool(&file.fields, "hardLinks", false));
	file_request_start(&file);
}
