/*
 * sbx-bucket: the part of sbxd that talks to S3, so that a server's answers are parsed outside the
 * daemon. All that it carries is sealed, and it has no key to that. See bucket_protocol.h.
 */
#include <curl/curl.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <sys/mman.h>

#include "api/model/bucket_protocol.h"
#include "api/programs/bucket/address.h"
#include "api/programs/common/confine.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/home/home.h"

#define SLOTS_FD 3
#define CONNECTIONS 8L
#define TRIES 3
#define CONNECT_SECONDS 10L
#define STALL_SECONDS 20L
#define STALL_BYTES_PER_SECOND 1024L

struct transfer {
	CURL *curl;
	char *slot;
	size_t size;
	unsigned tries;
	bool is_read;
	char refusal[512];
};

static size_t on_bytes(char *data, size_t one, size_t len, void *context)
{
	struct transfer *transfer = context;
	long status = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status != 200 || !transfer->is_read) {
		if (!*transfer->refusal)
			snprintf(transfer->refusal, sizeof(transfer->refusal), "%.*s", (int)len,
				 data);
		return len;
	}
	if (len > BUCKET_SLOT_SIZE - transfer->size)
		return 0;
	memcpy(transfer->slot + transfer->size, data, len);
	transfer->size += len;
	return len;
}

/* With the body's hash, the server refuses bytes that were damaged on the way. */
static struct curl_slist *headers_for(const struct transfer *transfer)
{
	autobuffer struct buffer line = { 0 };
	uint8_t hash[SHA256_DIGEST_LENGTH];

	SHA256((const uint8_t *)transfer->slot, transfer->size, hash);
	buffer_printf(&line, "x-amz-content-sha256: ");
	for (size_t i = 0; i < sizeof(hash); i++)
		buffer_printf(&line, "%02x", hash[i]);
	return curl_slist_append(curl_slist_append(NULL, "Content-Type: application/octet-stream"),
				 line.data);
}

static void prepare(struct transfer *transfer, const struct address *address, const char *method,
		    const char *name)
{
	const char *certificates = nonempty_variable("SSL_CERT_FILE");
	autofree char *url = xasprintf("%s%s", address->base, name);
	CURL *curl = transfer->curl = curl_easy_init();

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "sandboxer/" SANDBOXER_VERSION);
	curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, address->signing);
	curl_easy_setopt(curl, CURLOPT_USERNAME, address->key);
	curl_easy_setopt(curl, CURLOPT_PASSWORD, address->secret);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_for(transfer));
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SECOND);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
	if (certificates)
		curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
	if (text_equal(method, "PUT")) {
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)transfer->size);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer->slot);
	}
}

/* Gives 1 if it is done, 0 if it is to be tried again, or -1. */
static int judge(struct transfer *transfer, CURLcode code, bool deletes, struct error *err)
{
	const char *reason = strstr(transfer->refusal, "<Code>") ?: "<Code>";
	long status = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	reason += strlen("<Code>");
	if (!code && (status / 100 == 2 || (deletes && text_after(reason, "NoSuchKey"))))
		return 1;
	if (code != CURLE_OPERATION_TIMEDOUT && (code || status >= 500) &&
	    ++transfer->tries < TRIES) {
		transfer->size = transfer->is_read ? 0 : transfer->size;
		*transfer->refusal = '\0';
		return 0;
	}
	if (code)
		return error_set(err, 0, "%s", curl_easy_strerror(code));
	return error_set(err, 0, "it answered %ld %.*s", status, (int)strcspn(reason, "<"), reason);
}

/* No more are begun than have a connection, since the time limits would run for the others too. */
static int run_all(struct transfer *transfers, size_t count, bool deletes, struct error *err)
{
	CURLM *multi = curl_multi_init();

	for (size_t begun = 0, done = 0; done < count;) {
		CURLMsg *message;
		int left;

		while (begun < MIN(count, done + CONNECTIONS))
			curl_multi_add_handle(multi, transfers[begun++].curl);
		if (curl_multi_poll(multi, NULL, 0, 1000, NULL) || curl_multi_perform(multi, &left))
			return error_set(err, 0, "libcurl has failed");
		while ((message = curl_multi_info_read(multi, &left))) {
			struct transfer *transfer;

			curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);

			int is_done = judge(transfer, message->data.result, deletes, err);

			curl_multi_remove_handle(multi, transfer->curl);
			if (is_done < 0)
				return -1;
			if (!is_done)
				curl_multi_add_handle(multi, transfer->curl);
			done += is_done;
		}
	}
	return 0;
}

static json_t *carry_out(const json_t *request, struct error *err)
{
	static struct transfer transfers[BUCKET_OBJECTS_MAX];
	static struct address address;
	const json_t *objects = json_object_get(request, "objects");
	const char *method = text_field(request, "method");
	size_t count = MIN(json_array_size(objects), BUCKET_OBJECTS_MAX);
	char *slots = mmap(NULL, BUCKET_OBJECTS_MAX * BUCKET_SLOT_SIZE, PROT_READ | PROT_WRITE,
			   MAP_SHARED, SLOTS_FD, 0);

	if (slots == MAP_FAILED)
		error_set(err, errno, "map the objects");
	if (slots == MAP_FAILED || curl_global_init(CURL_GLOBAL_DEFAULT) ||
	    confine_program(CONFINE_CLIENT, err) < 0 ||
	    address_parse(text_field(request, "url"), &address, err) < 0)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		transfers[i] = (struct transfer){ .slot = slots + i * BUCKET_SLOT_SIZE,
						  number_field(json_array_get(objects, i), "size"),
						  .is_read = text_equal(method, "GET") };
		prepare(&transfers[i], &address, method,
			text_field(json_array_get(objects, i), "name"));
	}
	if (run_all(transfers, count, text_equal(method, "DELETE"), err) < 0)
		return NULL;

	json_t *sizes = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(sizes, json_integer(transfers[i].size));
	return json_pack("{s{so}}", "result", "sizes", sizes);
}

int main(void)
{
	autojson json_t *request = isatty(STDIN_FILENO) ? NULL : json_loadf(stdin, 0, NULL);
	struct error err = { .text = "libcurl did not start" };

	if (!request) {
		fputs("sbx-bucket: this is a part of sbxd, which starts it\n", stderr);
		return 2;
	}

	autojson json_t *outcome =
		carry_out(request, &err) ?: json_pack("{so}", "error", json_from_text(err.text));

	json_dumpf(outcome, stdout, JSON_COMPACT);
	putchar('\n');
	return 0;
}
