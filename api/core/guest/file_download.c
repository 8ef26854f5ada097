/*
 * A file or a tree out of a sandbox. The answer begins with the first bytes, so that what fails
 * before them gets a status.
 */
#include "api/core/guest/archive_filter.h"
#include "api/core/guest/file_request.h"
#include "api/node/node.h"
#include "lib/base/printable.h"

#define FILE_TYPE "application/octet-stream"
#define ARCHIVE_TYPE "application/x-tar"

struct file_download {
	struct agent_request request;
	uint64_t left;
};

struct tree_download {
	struct agent_request request;
	struct archive_filter filter;
};

static void pass_on(struct agent_request *request, const char *type, const char *data, size_t len)
{
	call_write(request->call, type, data, len);
	agent_link_hold(request->link, call_is_congested(request->call));
	file_request_renew_timeout(request);
}

static void finish(struct agent_request *request, const char *type, const char *data, size_t len)
{
	call_write(request->call, type, data, len);
	call_end(request->call);
	agent_request_end(request);
}

static void on_file_frame(struct agent_request *request, const struct wire_frame *frame)
{
	struct file_download *download = container_of(request, struct file_download, request);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);

	if (frame->type == WIRE_OK) {
		finish(request, FILE_TYPE, NULL, 0);
	} else if (frame->type == WIRE_BYTES && data.len && data.len <= download->left) {
		download->left -= data.len;
		pass_on(request, FILE_TYPE, data.data, data.len);
	} else {
		agent_request_fail_on_nonsense(request);
	}
}

void op_read_file(struct call *call)
{
	static const struct agent_request_ops ops = { on_file_frame,
						      .on_connected = file_request_renew_timeout };
	struct file_download *download = xcalloc(1, sizeof(*download));
	struct buffer *frames = &download->request.frames;
	download->request.ops = &ops;
	download->left = number_or(call->input, "length", INT64_MAX);
	wire_begin(frames, WIRE_READ_FILE);
	wire_put_number(frames, WIRE_TAG_OFFSET, number_field(call->input, "offset"));
	wire_put_number(frames, WIRE_TAG_LENGTH, download->left);
	file_request_start(&download->request, call);
}

static struct archive_filter *filter_of(struct agent_request *request)
{
	return &container_of(request, struct tree_download, request)->filter;
}

/* The status has gone out, so the reason can travel only in the archive. */
static void on_tree_refused(struct agent_request *request, const char *message)
{
	struct archive_filter *filter = filter_of(request);

	if (!request->call->stream_type || filter->in_file)
		return;
	tar_put_failure(&filter->out, message);
	call_write(request->call, ARCHIVE_TYPE, filter->out.data, filter->out.len);
}

static void refuse_archive(struct agent_request *request, const struct error *why)
{
	autofree char *shown = printable_text(why->text);
	autofree char *message = xasprintf("the sandbox's agent sent a bad archive: %s", shown);

	on_tree_refused(request, message);
	agent_request_fail(request, message);
}

static void on_tree_frame(struct agent_request *request, const struct wire_frame *frame)
{
	struct archive_filter *filter = filter_of(request);
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);
	struct buffer *out = &filter->out;
	struct error err;

	if (frame->type == WIRE_OK && filter->reader.ended) {
		tar_put_end(out);
		finish(request, ARCHIVE_TYPE, out->data, out->len);
	} else if (frame->type != WIRE_BYTES) {
		agent_request_fail_on_nonsense(request);
	} else if (tar_read(&filter->reader, data.data, data.len, &err) < 0) {
		refuse_archive(request, &err);
	} else if (out->len) {
		pass_on(request, ARCHIVE_TYPE, out->data, out->len);
		buffer_consume(out, out->len);
	}
}

static void on_tree_free(struct agent_request *request)
{
	archive_filter_free(filter_of(request));
}

void op_get_archive(struct call *call)
{
	static const struct agent_request_ops ops = { on_tree_frame, file_request_renew_timeout,
						      .on_refused = on_tree_refused,
						      .on_free = on_tree_free };
	struct tree_download *download = xcalloc(1, sizeof(*download));
	download->request.ops = &ops;
	archive_filter_init(&download->filter, flag_or(call->input, "hardLinks", false));
	wire_begin(&download->request.frames,
		   given(call->input, "exclude") ? WIRE_PACK_SOME : WIRE_PACK_TREE);
	file_request_start(&download->request, call);
}
