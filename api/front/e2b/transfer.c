#include "api/front/e2b/transfer.h"

#include <inttypes.h>
#include <zlib.h>

#include "api/base/fiber.h"
#include "api/front/e2b/connect.h"
#include "api/front/e2b/entries.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/multipart.h"

#define PIECE_SIZE (256 * KIB)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define METADATA_HEADER "x-metadata-"
#define FILES_MAX 10000
/* No disk is smaller, so no smaller upload is worth a look at its sandbox. */
#define SMALLEST_DISK (128 * MIB)

/* The body, with any compression taken off. */
/* Of what the guest says about the files of one upload. */
#define DESCRIBED_MAX (64 * MIB)
#define VALUE_BYTES 64

struct source {
	struct request *request;
	bool is_gzip, has_ended;
	z_stream zlib;
	struct buffer data;
	struct json_extent described;
};

void transfer_send_body(struct request *request, struct step *step)
{
	for (bool is_last = false; !is_last && request_await_bytes(request, 1);) {
		autobuffer struct buffer piece = request->body;

		request->body = (struct buffer){ 0 };
		is_last = request->has_whole_body;
		if (!step_send(step, piece.data, piece.len, is_last))
			return;
	}
}

void transfer_download(struct request *request, const char *operation, json_t *input, json_t *extra)
{
	autostep struct step step;

	step_open(&step, request, operation, input, extra);
	if (!step_await_stream(&step))
		return;
	request_begin(request, "application/octet-stream");
	while (step_await_bytes(&step)) {
		autobuffer struct buffer piece = step.received;

		step.received = (struct buffer){ 0 };
		if (!request_send(request, piece.data, piece.len))
			return;
	}
	if (!request->refusal.status)
		request_finish(request, true);
}

static json_t *place(const struct request *request, const char *path)
{
	const char *user = text_or_null(text_field(request->query, "username"));

	/* A signature does not cover a header. */
	return entries_place(request, path,
			     user				  ? json_string(user)
			     : given(request->query, "signature") ? NULL
								  : connect_user(request));
}

void e2b_download(struct request *request)
{
	transfer_download(request, "readFile", place(request, text_field(request->query, "path")),
			  entries_as_e2b());
}

/* A few bytes may expand to very many, so others have their turn after each piece. */
static bool expand(struct source *source)
{
	struct request *request = source->request;
	z_stream *zlib = &source->zlib;

	zlib->next_in = (Bytef *)request->body.data;
	zlib->avail_in = request->body.len;
	zlib->next_out = (Bytef *)buffer_reserve(&source->data, PIECE_SIZE);
	zlib->avail_out = PIECE_SIZE;

	int result = inflate(zlib, Z_NO_FLUSH);

	buffer_commit(&source->data, PIECE_SIZE - zlib->avail_out);
	buffer_consume(&request->body, request->body.len - zlib->avail_in);
	fiber_yield();
	if (result != Z_STREAM_END)
		return result == Z_OK || request_refuse(request, 400,
							"the body is not whole, or is not gzip as "
							"its Content-Encoding says");
	if (!request_await_bytes(request, 1))
		return false;
	source->has_ended = !request->body.len;
	return inflateReset(zlib) == Z_OK;
}

static bool read_more(struct source *source)
{
	struct request *request = source->request;

	if (source->has_ended)
		return request_refuse(request, 400, "the body ends within a part");
	if (!request_await_bytes(request, 1))
		return false;
	if (source->is_gzip)
		return expand(source);
	buffer_append(&source->data, buffer_text(&request->body), request->body.len);
	buffer_consume(&request->body, request->body.len);
	source->has_ended = request->has_whole_body;
	return true;
}

static void free_source(struct source *source)
{
	inflateEnd(&source->zlib);
	buffer_free(&source->data);
}

static void begin_file(struct request *request, struct step *step, const char *path)
{
	json_t *attributes = json_array(), *value;
	const char *name;

	json_object_foreach(request->headers, name, value)
		if (text_after(name, METADATA_HEADER))
			json_array_append_new(
				attributes, json_sprintf("%s=%s", text_after(name, METADATA_HEADER),
							 json_string_value(value)));
	step_close(step);
	step_open(step, request, "writeFile", place(request, path),
		  json_pack("{sb so}", "asE2b", true, "attributes", attributes));
}

static bool send_data(struct source *source, struct step *step, size_t len)
{
	bool is_sent = step_send(step, source->data.data, len, false);

	buffer_consume(&source->data, len);
	return is_sent;
}

static bool end_file(struct source *source, struct step *step, const char *path, json_t *written)
{
	struct request *request = source->request;

	step_send(step, NULL, 0, true);

	autojson json_t *entry =
		succeeds(step_answer(step))
			? ask_with(request, "statFile", place(request, path), entries_as_e2b())
			: NULL;

	json_measure(entry, &source->described, SIZE_MAX);
	if (source->described.text_bytes + source->described.values * VALUE_BYTES > DESCRIBED_MAX)
		return request_refuse(request, 413,
				      "the files' metadata exceeds 64 MiB; send fewer at once");
	return entry &&
	       json_array_append_new(written,
				     json_pack("{ss ss ss sO*}", "name", text_field(entry, "name"),
					       "type", "file", "path",
					       given_text(entry, "path") ?: path, "metadata",
					       json_object_size(given(entry, "attributes"))
						       ? given(entry, "attributes")
						       : NULL)) == 0;
}

static bool write_whole(struct source *source, const char *path, json_t *written)
{
	autostep struct step step = { 0 };

	begin_file(source->request, &step, path);
	while (!source->has_ended)
		if (!read_more(source) || !send_data(source, &step, source->data.len))
			return false;
	return end_file(source, &step, path, written);
}

/* A path in the query is for every part: a signature covers that, and no part's name. */
static bool write_parts(struct source *source, struct multipart *parser, const char *fixed_path,
			json_t *written)
{
	struct request *request = source->request;
	autostep struct step step = { 0 };
	bool goes_on = true;

	buffer_append(&source->data, "\r\n", 2);
	while (goes_on) {
		enum multipart_piece piece = multipart_next(parser, &source->data);
		const char *path = *fixed_path ? fixed_path : buffer_text(&parser->filename);

		if (piece == MULTIPART_END)
			return true;
		if (piece == MULTIPART_INVALID || json_array_size(written) > FILES_MAX ||
		    (piece == MULTIPART_PART && !*path))
			return request_refuse(request, 400,
					      "the form must have up to %d parts, each with a "
					      "file's name and under 16 KiB of headers",
					      FILES_MAX);
		if (piece == MULTIPART_PART)
			begin_file(request, &step, path);
		else if (piece == MULTIPART_DATA)
			goes_on = send_data(source, &step, parser->data_len);
		else
			goes_on = piece == MULTIPART_PART_END
					  ? end_file(source, &step, path, written)
					  : read_more(source);
	}
	return false;
}

static bool could_fit(struct request *request)
{
	if (request->body_bytes <= SMALLEST_DISK)
		return true;

	autojson json_t *sandbox = ask(request, "getSandbox", "{ss}", "sandbox", request->sandbox);
	uint64_t room_mib = number_field(sandbox, "diskMib");

	return sandbox && (json_array_size(given(sandbox, "volumes")) ||
			   request->body_bytes / MIB < room_mib ||
			   request_refuse(request, 507,
					  "the upload is larger than the sandbox's disk of %" PRIu64
					  " MiB; use a template with a larger one",
					  room_mib));
}

void e2b_upload(struct request *request)
{
	const char *type = text_field(request->headers, "content-type"),
		   *coding = given_text(request->headers, "content-encoding") ?: "identity";
	const char *path = text_field(request->query, "path");
	__attribute__((cleanup(free_source))) struct source source = {
		request, .is_gzip = strcasecmp(coding, "gzip") == 0
	};
	__attribute__((cleanup(multipart_free))) struct multipart parser;
	bool is_form = multipart_init(&parser, type);
	autojson json_t *written = json_array();

	if ((!source.is_gzip && strcasecmp(coding, "identity") != 0) ||
	    (source.is_gzip && inflateInit2(&source.zlib, GZIP_WINDOW_BITS) != Z_OK))
		request_refuse(request, 400, "Sandboxer takes no Content-Encoding but gzip");
	else if (!is_form && (!*path || strcasestr(type, "multipart/")))
		request_refuse(request, 400,
			       "send a form with a boundary, or a file's bytes with a \"path\"");
	else if (could_fit(request) &&
		 (is_form ? write_parts(&source, &parser, path, written)
			  : write_whole(&source, path, written)) &&
		 request_await_bytes(request, PIECE_SIZE))
		request_answer(request, 200, json_incref(written));
}
