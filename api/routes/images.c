#include <ctype.h>

#include "api/account/audit.h"
#include "api/http/query.h"
#include "api/image/import.h"
#include "api/routes/page.h"
#include "api/routes/pending.h"
#include "api/routes/upload.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define ARCHIVE_GIB_MAX 64
#define CREDENTIAL_MAX (8 * KIB)
#define NAME_RULE "up to 255 letters, digits and \"-_./:@\", from a letter or a digit"

static json_t *image_to_json(const struct image_row *row)
{
	static const char *const shown[] = { "kind",	   "digest",	 "env", "user",
					     "workingDir", "entrypoint", "cmd" };
	json_t *object = json_pack("{ss sI so}", "name", row->name, "diskMib",
				   (json_int_t)image_row_disk_mib(row), "createdAt",
				   json_from_time(row->created_ns));

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		json_object_set(object, shown[i],
				json_object_get(row->details, shown[i]) ?: json_null());
	return object;
}

static bool is_image_name(const char *name)
{
	return text_is_name(name, IMAGE_NAME_MAX, "-_./:@") && isalnum((unsigned char)*name);
}

/* A name can hold '/', so in a URL it is percent-encoded. Answers if it is no name. */
static bool decode_name(struct request *request)
{
	autobuffer struct buffer name = { 0 };

	query_decode(request->params[0], &name);
	if (name.len == strlen(buffer_text(&name)) && is_image_name(buffer_text(&name))) {
		memcpy(request->params[0], name.data, name.len + 1);
		return true;
	}
	answer_error(request->exchange, 400, "an image's name is " NAME_RULE);
	return false;
}

static bool find(struct request *request, struct image_row *row)
{
	struct error err;
	int found = image_find(request->daemon, request->account, request->params[0], row, &err);

	audit_set_named_subject(request->exchange, row->id, row->name);
	return request_found(request, found, "image", request->params[0], &err);
}

static bool refuse_base(struct request *request, const char *name)
{
	if (text_equal(name, BASE_IMAGE))
		answer_error(request->exchange, 409,
			     "the image base is built in, and cannot be replaced or deleted");
	return text_equal(name, BASE_IMAGE);
}

static void answer_imported(struct pending *pending)
{
	struct exchange *exchange = pending->exchange;
	autoimage struct image_row row = { 0 };
	struct error err = { ECANCELED, "the image was deleted in the meantime" };

	if (image_find(pending->daemon, pending->account, pending->subject, &row, &err) <= 0) {
		answer_failure(exchange, &err);
		return;
	}
	audit_set_named_subject(exchange, row.id, row.name);
	if (client_wants_events(exchange)) {
		answer_event(exchange, json_pack("{ss so}", "type", "imported", "image",
						 image_to_json(&row)));
		exchange_finish(exchange);
	} else {
		answer_json(exchange, 201, image_to_json(&row));
	}
}

/* Only its own uploads count, so that slow ones keep no other account out. Answers if false. */
static bool has_room(struct request *request)
{
	if (request->daemon->importing + upload_count(request->account) < IMPORTS_AT_ONCE)
		return true;
	answer_error(request->exchange, 503, "%d imports are running already; wait for one to end",
		     IMPORTS_AT_ONCE);
	return false;
}

static void begin(struct request *request, const char *name, struct import_source source)
{
	audit_set_named_subject(request->exchange, "", name);
	import_start(request->daemon, request->account, name, source,
		     pending_begin(request, name, answer_imported));
}

static void on_uploaded(struct request *request, int fd)
{
	begin(request, request->params[0], (struct import_source){ .archive_fd = fd });
}

void route_import_image(struct request *request)
{
	if (decode_name(request) && !refuse_base(request, request->params[0]) && has_room(request))
		upload_begin(request, "an image's archive", ARCHIVE_GIB_MAX, on_uploaded);
}

void route_pull_image(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *reference = fields_string(&f, "reference", KIB);
	const char *name = fields_string(&f, "name", IMAGE_NAME_MAX) ?: reference ?: "";
	const char *username = fields_string(&f, "username", KIB);
	const char *password = fields_string(&f, "password", CREDENTIAL_MAX);
	bool plain_http = fields_bool(&f, "plainHttp", false);

	fields_require(&f, "reference");
	if (!is_image_name(name))
		fields_fail(&f, name == reference ? "reference" : "name", "must be " NAME_RULE);
	if (request_fields_ok(request, &f) && !refuse_base(request, name) && has_room(request))
		begin(request, name,
		      (struct import_source){
			      -1,
			      json_pack("{ss ss* ss* so sb}", "reference", reference, "username",
					username, "password", password, "rules",
					daemon_destination_rules(request->daemon), "byOperator",
					request->caller.account.is_operator),
			      plain_http });
}

static json_t *list_item(struct daemon *daemon, sqlite3_stmt *statement)
{
	autoimage struct image_row row = { 0 };

	image_rows_read(statement, &row);
	return image_to_json(&row);
}

void route_list_images(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	struct page page = page_from_query(&f);

	if (request_fields_ok(request, &f))
		page_answer(
			request, page, "images",
			image_rows_after(request->daemon->db, request->account, page.cursor, &err),
			list_item, &err);
}

void route_get_image(struct request *request)
{
	autoimage struct image_row row = { 0 };

	if (decode_name(request) && find(request, &row))
		answer_json(request->exchange, 200, image_to_json(&row));
}

void route_delete_image(struct request *request)
{
	autoimage struct image_row row = { 0 };
	struct error err;

	if (decode_name(request) && !refuse_base(request, request->params[0]) &&
	    find(request, &row))
		answer_outcome(request->exchange, image_remove(request->daemon, row.id, &err),
			       &err);
}
