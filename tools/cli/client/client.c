#include "tools/cli/client/client.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/client/hints.h"
#include "tools/cli/client/id_prefix.h"
#include "tools/cli/io/progress.h"

#define ANSWER_MAX (64 * MIB)
#define CONNECT_SECONDS 60L
#define TRANSFER_SIZE (256L * 1024)

struct transfer {
	CURL *curl;
	struct call *call;
	const char *path;
	uint64_t streamed;
	struct buffer received;
	struct error *err;
	bool failed;
};

int client_for_home(struct client *client, const char *home, struct error *err)
{
	autoclose int home_fd = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	*client = (struct client){ .home = xstrdup(home), .is_direct = true };
	/* Without the lock, the port may be anybody's by now, and must not be sent our key. */
	if (home_lock_holder(home_fd) < 0 ||
	    !(client->url = read_line_at(home_fd, HOME_ENDPOINT))) {
		error_set(err, 0, "the daemon is not running; start it with 'sbx up'");
		err->code = ESRCH;
		return -1;
	}
	client->key = read_line_at(home_fd, HOME_OWNER_KEY);
	return client->key ? 0 : error_set(err, errno, "read %s/%s", home, HOME_OWNER_KEY);
}

void client_free(struct client *client)
{
	free(client->url);
	free(client->key);
	free(client->home);
	free(client->remote);
	free(client->ca_file);
}

json_t *json_from_argument(const char *argument)
{
	autobuffer struct buffer encoded = { 0 };
	json_t *text = json_string(argument);

	if (text)
		return text;
	base64_encode(&encoded, argument, strlen(argument));
	return json_pack("{ss}", "base64", encoded.data);
}

void print_json(const json_t *value)
{
	autofree char *text =
		json_dumps(value, JSON_ENCODE_ANY | JSON_INDENT(2) | JSON_REAL_PRECISION(15));

	/* JSON allows DEL and U+0080 to U+009F in a string, and terminals obey them. */
	for (const uint8_t *at = (const uint8_t *)(text ?: ""); *at; at++) {
		bool is_c1 = *at == 0xc2 && at[1] < 0xa0;

		at += is_c1;
		if (is_c1 || *at == 0x7f)
			printf("\\u%04X", *at);
		else
			putchar(*at);
	}
	putchar('\n');
}

int client_explain(const char *path, const json_t *answer, unsigned status, struct error *err)
{
	const char *message = text_field(json_object_get(answer, "error"), "message");
	const char *hint = hint_for(path, message);

	if (!*message)
		return error_set(err, 0,
				 "the server answered with status %u; is it a Sandboxer daemon?",
				 status);
	error_set(err, 0, "%s", message);
	return hint ? error_remedy(err, "%s", hint) : -1;
}

static int deliver_event(struct transfer *transfer, const char *line, size_t len)
{
	autojson json_t *event = fields_parse(line, len, transfer->err);
	const char *type = text_field(event, "type");

	if (!event)
		return error_prefix(transfer->err, "bad answer from the daemon");
	if (text_equal(type, "error"))
		return client_explain(transfer->call->path, event, 200, transfer->err);
	if (text_equal(type, "progress")) {
		progress_report(text_field(event, "message"));
		return 0;
	}
	progress_clear();
	return transfer->call->on_event(transfer->call->context, event, transfer->err);
}

static size_t count_bytes(struct transfer *transfer, size_t count)
{
	const struct call *call = transfer->call;

	transfer->streamed += count;
	if (call->counted_as)
		progress_count_bytes(call->counted_as, transfer->streamed, call->expected_bytes);
	return count;
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	struct buffer *received = &transfer->received;
	long status = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	if (transfer->call->on_bytes && status == 200) {
		transfer->failed = transfer->call->on_bytes(transfer->call->context, data, count,
							    transfer->err) < 0;
		return transfer->failed ? 0 : count_bytes(transfer, count);
	}
	buffer_append(received, data, count);
	for (char *end; transfer->call->on_event && status == 200 && received->len &&
			(end = memchr(received->data, '\n', received->len));) {
		transfer->failed =
			deliver_event(transfer, received->data, end - received->data) < 0;
		if (transfer->failed)
			return 0;
		buffer_consume(received, end - received->data + 1);
	}
	return received->len > ANSWER_MAX ? 0 : count;
}

ssize_t client_read(int fd, char *data, size_t size)
{
	ssize_t len;

	while ((len = read(fd, data, size)) < 0 && (errno == EINTR || errno == EAGAIN))
		wait_for_fd(fd, POLLIN, UINT64_MAX);
	return len;
}

static size_t read_upload(char *data, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	const struct call *call = transfer->call;
	ssize_t len = call->read_body
			      ? call->read_body(call->read_context, data, count, transfer->err)
			      : client_read(*call->upload_fd, data, count);

	if (len >= 0)
		return count_bytes(transfer, len);
	if (!call->read_body)
		error_set(transfer->err, errno, "read what is to be sent");
	transfer->failed = true;
	return CURL_READFUNC_ABORT;
}

static int check_cancelled(void *flag, curl_off_t to_receive, curl_off_t received,
			   curl_off_t to_send, curl_off_t sent)
{
	return *(atomic_bool *)flag;
}

static struct curl_slist *make_headers(const struct client *client, const struct call *call)
{
	autofree char *authorization = xasprintf("Authorization: Bearer %s", client->key ?: "");
	struct curl_slist *headers = curl_slist_append(NULL, authorization);

	headers = curl_slist_append(headers, "Expect:");
	if (call->body)
		headers = curl_slist_append(headers, "Content-Type: application/json");
	if (call->idempotency_key) {
		autofree char *key = xasprintf("Idempotency-Key: %s", call->idempotency_key);

		headers = curl_slist_append(headers, key);
	}
	for (const char *const *line = call->headers; line && *line; line++)
		headers = curl_slist_append(headers, *line);
	if (call->on_event)
		headers = curl_slist_append(headers, "Accept: application/x-ndjson");
	return headers;
}

void client_configure(const struct client *client, void *curl, const char *path)
{
	autofree char *url = xasprintf("%s%s", client->url, path);
	const char *ca_file = client->ca_file ?: nonempty_variable("SSL_CERT_FILE");

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); /* a name such as ".." is no step up */
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	if (ca_file)
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
	if (client->is_direct)
		curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
}

static CURLcode perform(const struct client *client, struct transfer *transfer)
{
	struct call *call = transfer->call;
	autofree char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
	struct curl_slist *headers = make_headers(client, call);
	CURL *curl = transfer->curl = curl_easy_init();
	long status = 0;

	client_configure(client, curl, transfer->path);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, call->timeout_seconds);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	if (body)
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
	if (call->is_cancelled) {
		curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
		curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call->is_cancelled);
		curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	}
	if (call->on_bytes)
		curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, TRANSFER_SIZE);
	if (call->upload_fd || call->read_body) {
		curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, TRANSFER_SIZE);
		curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
		curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_upload);
		curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
	}

	CURLcode result = curl_easy_perform(curl);

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	call->status = status;
	progress_clear();
	curl_easy_cleanup(curl);
	curl_slist_free_all(headers);
	return result;
}

int client_call(const struct client *client, struct call *call, struct error *err)
{
	autofree char *path = id_prefix_complete_call(client, call, err);

	if (!path)
		return -1;

	struct transfer transfer = { .call = call, .path = path, .err = err };
	CURLcode result = perform(client, &transfer);

	call->answer = json_from_any(buffer_text(&transfer.received), transfer.received.len, NULL);
	buffer_free(&transfer.received);
	if (transfer.failed)
		return -1;
	if (call->status == 401 && client->remote) {
		client_explain(call->path, call->answer, call->status, err);
		return error_remedy(err, "'sbx login --name %s %s' keeps another key",
				    client->remote, client->url);
	}
	if (call->status >= 300)
		return client_explain(call->path, call->answer, call->status, err);
	if (result == CURLE_OK)
		return 0;
	if (result == CURLE_PARTIAL_FILE && call->on_bytes)
		return error_set(err, 0,
				 "the transfer broke off: a file could not be read to its end, or "
				 "the sandbox or the daemon stopped; try again");
	error_set(err, 0, "%s the daemon at %s: %s",
		  call->status ? "lost the connection to" : "no answer from", client->url,
		  curl_easy_strerror(result));
	if (client->remote)
		return error_remedy(err,
				    "that is the remote %s, and 'sbx remote use' chooses another",
				    client->remote);
	return client->home ? error_remedy(err, "see %s/%s", client->home, HOME_LOG) : -1;
}

json_t *client_ask(const struct client *client, const char *method, const char *path, json_t *body,
		   struct error *err)
{
	struct call call = { method, path, .body = body };

	if (client_call(client, &call, err) == 0)
		return call.answer ?: json_null();
	json_decref(call.answer);
	return NULL;
}

json_t *client_ask_about(const struct client *client, const char *method, const char *collection,
			 const char *name, const char *rest, json_t *body, struct error *err)
{
	autofree char *start = client_path(collection, name),
		      *path = xasprintf("%s%s", start, rest);

	return client_ask(client, method, path, body, err);
}

json_t *client_ask_sandbox(const struct client *client, const char *method, const char *id,
			   const char *rest, json_t *body, struct error *err)
{
	autofree char *path = client_sandbox_path(id, rest, err);

	return path ? client_ask(client, method, path, body, err) : NULL;
}

char *client_sandbox_path(const char *id, const char *rest, struct error *err)
{
	if (text_is_name(id, 63, "-_.") && id[0] != '.')
		return xasprintf("/v1/sandboxes/%s%s", id, rest);
	error_set(err, 0, "there is no sandbox \"%s\"; 'sbx ls' lists them", id);
	return NULL;
}

static void client_escape(struct buffer *url, const char *text)
{
	char *escaped = curl_easy_escape(NULL, text, 0);

	if (!escaped)
		abort();
	buffer_append(url, escaped, strlen(escaped));
	curl_free(escaped);
}

void client_add_parameter(struct buffer *parameters, const char *name, const char *value)
{
	buffer_printf(parameters, "&%s=", name);
	client_escape(parameters, value);
}

static void add_value(struct buffer *parameters, const char *name, const json_t *value)
{
	autofree char *text = json_dumps(value, JSON_ENCODE_ANY);

	client_add_parameter(parameters, name, json_string_value(value) ?: text);
}

void client_add_parameters(struct buffer *parameters, json_t *fields)
{
	const char *name;
	json_t *value;

	json_object_foreach(fields, name, value) {
		for (size_t i = 0; i < json_array_size(value); i++)
			add_value(parameters, name, json_array_get(value, i));
		if (!json_is_array(value))
			add_value(parameters, name, value);
	}
}

char *client_path(const char *collection, const char *name)
{
	autobuffer struct buffer path = { 0 };

	buffer_printf(&path, "/v1/%s/", collection);
	client_escape(&path, name);
	return xstrdup(path.data);
}

json_t *client_list(const struct client *client, const char *collection, const char *parameters,
		    struct error *err)
{
	return client_list_field(client, collection, collection, parameters, err);
}

json_t *client_list_field(const struct client *client, const char *collection, const char *field,
			  const char *parameters, struct error *err)
{
	autojson json_t *items = json_array();
	autofree char *cursor = xstrdup("0");

	while (*cursor) {
		autofree char *path =
			xasprintf("/v1/%s?limit=1000&cursor=%s%s", collection, cursor, parameters);
		autojson json_t *page = client_ask(client, "GET", path, NULL, err);

		if (!page)
			return NULL;
		json_array_extend(items, json_object_get(page, field));
		free(cursor);
		cursor = xstrdup(text_field(page, "nextCursor"));
	}
	return json_incref(items);
}

int client_delete_all(const struct client *client, const char *collection, char **names,
		      bool may_be_missing)
{
	struct error err;
	int status = 0;

	for (; *names; names++) {
		autofree char *path = client_path(collection, *names);
		struct call call = { "DELETE", .path = path };

		if (client_call(client, &call, &err) < 0 &&
		    !(may_be_missing && call.status == 404)) {
			log_line("%s", err.text);
			status = 1;
		}
		json_decref(call.answer);
	}
	return status;
}

int client_delete_each(const struct client *client, const char *collection, char **names)
{
	return client_delete_all(client, collection, names, false);
}
