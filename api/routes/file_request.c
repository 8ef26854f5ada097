#include "api/routes/file_request.h"

#include "api/http/query.h"
#include "api/routes/bytes_json.h"
#include "lib/base/text.h"

#define SILENCE_MS_MAX (UINT64_C(10) * 60 * 1000)
#define USER_MAX 255

bool file_request_bytes(struct file_request *file, const char *name, size_t max_len,
			struct buffer *bytes)
{
	const char *target = buffer_text(&file->request->exchange->request.target);
	json_t *value = fields_any(&file->fields, name);
	bool in_query = file->fields.object == file->request->query;

	if (!value)
		return false;
	if (!(in_query ? query_bytes(target, name, bytes) : bytes_from_json(value, bytes)))
		fields_fail(&file->fields, name,
			    "must be a string, or {\"base64\": ...} for bytes");
	else if (!bytes->len || bytes->len > max_len || strlen(bytes->data) != bytes->len)
		fields_fail(&file->fields, name, "must have 1 to %zu bytes, none of them NUL",
			    max_len);
	return !file->fields.failed;
}

static void put_text(struct file_request *file, const char *name, size_t max_len, enum wire_tag tag)
{
	autobuffer struct buffer text = { 0 };

	if (file_request_bytes(file, name, max_len, &text))
		wire_put(&file->call->frames, tag, text.data, text.len);
}

void file_request_begin(struct file_request *file, struct request *request,
			struct agent_request *call, enum wire_type type)
{
	bool has_body = text_equal(http_method(&request->exchange->request), "POST");

	file->request = request;
	file->call = call;
	file->fields = fields_begin(has_body ? request->body : request->query, &file->err);
	file->frame = wire_begin(&call->frames, type);
	put_text(file, "user", USER_MAX, WIRE_TAG_USER);
}

void file_request_put_path(struct file_request *file, const char *name, enum wire_tag tag)
{
	fields_require(&file->fields, name);
	put_text(file, name, PATH_MAX - 1, tag);
}

void file_request_put_flag(struct file_request *file, const char *name, enum wire_tag tag)
{
	wire_put_number(&file->call->frames, tag, fields_bool(&file->fields, name, false));
}

void file_request_put_mode(struct file_request *file)
{
	autobuffer struct buffer digits = { 0 };

	if (!file_request_bytes(file, "mode", PATH_MAX, &digits))
		return;
	if (digits.len < 3 || digits.len > 4 || strspn(digits.data, "01234567") != digits.len)
		fields_fail(&file->fields, "mode", "must be 3 or 4 octal digits, such as 644");
	wire_put_number(&file->call->frames, WIRE_TAG_MODE, strtoul(digits.data, NULL, 8));
}

void file_request_start(struct file_request *file)
{
	wire_end(&file->call->frames, file->frame);
	agent_request_start_if_valid(file->call, file->request, &file->fields);
}

void file_request_renew_timeout(struct agent_request *call)
{
	agent_link_set_timeout(call->link, SILENCE_MS_MAX);
}
