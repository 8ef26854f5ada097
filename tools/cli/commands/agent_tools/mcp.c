/* MCP over stdio: each line goes to the daemon's /mcp on a thread of its own, and all that it
 * answers back. */
#include <pthread.h>
#include <stdio.h>
#include <sys/queue.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/proto/mcp.h"
#include "tools/cli/commands/commands.h"

#define AT_ONCE_MAX 256
#define SESSION_DIGITS 32
/* From this one on, an error has no id where earlier ones have null. */
#define NO_NULL_ID_VERSION "2025-11-25"

struct relay {
	LIST_ENTRY(relay) link;
	struct client client;
	json_t *message, *id;
	atomic_bool is_cancelled;
	struct buffer line; /* of the answer, so far */
};

static LIST_HEAD(, relay) relays;
static unsigned relay_count;
static char handshake_version[sizeof(NO_NULL_ID_VERSION)]; /* empty without a handshake */
static char session[SESSION_DIGITS + 1];
/* For those, and for standard output. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t relay_ended = PTHREAD_COND_INITIALIZER;

/* Takes message over. */
static void print_message(json_t *message)
{
	autojson json_t *owned = message;
	autofree char *text = json_dumps(owned, JSON_COMPACT), *line = xasprintf("%s\n", text);

	pthread_mutex_lock(&lock);
	if (write_full(STDOUT_FILENO, line, strlen(line)) < 0)
		_exit(1);
	pthread_mutex_unlock(&lock);
}

static char *version_of(const json_t *message)
{
	pthread_mutex_lock(&lock);

	char *version =
		xstrdup(mcp_version_in(json_object_get(message, "params")) ?: handshake_version);

	pthread_mutex_unlock(&lock);
	return version;
}

static void print_error(const json_t *request, enum rpc_code code, const char *text)
{
	autofree char *version = version_of(request);
	json_t *id = json_object_get(request, "id"), *message = rpc_error(id, code, text);

	if (!id && (!*version || strcmp(version, NO_NULL_ID_VERSION) >= 0))
		json_object_del(message, "id");
	print_message(message);
}

/* Takes message over, which may be NULL. */
static void pass_back(struct relay *relay, json_t *message)
{
	const char *version = text_field(json_object_get(message, "result"), "protocolVersion");

	pthread_mutex_lock(&lock);
	if (*version)
		snprintf(handshake_version, sizeof(handshake_version), "%s", version);
	pthread_mutex_unlock(&lock);
	if (message && !relay->is_cancelled)
		print_message(json_incref(message));
	json_decref(message);
}

/* The daemon puts each message on one line, whether in a stream of events or by itself. */
static int on_bytes(void *context, const char *data, size_t len, struct error *err)
{
	struct relay *relay = context;

	for (const char *end; (end = memchr(data, '\n', len));
	     len -= end + 1 - data, data = end + 1) {
		buffer_append(&relay->line, data, end - data);

		const char *line = buffer_text(&relay->line),
			   *text = text_after(line, "data: ") ?: line;
		json_t *message = json_from_any(text, strlen(text), NULL);

		if (*text && !message)
			return error_set(err, 0, "the daemon's answer makes no sense");
		pass_back(relay, message);
		buffer_free(&relay->line);
	}
	buffer_append(&relay->line, data, len);
	return 0;
}

/* HTTP repeats parts of the body. In base64, any text can stand in a header. */
static char *mirror(const char *header, const char *value)
{
	autobuffer struct buffer encoded = { 0 };

	if (text_is_name(value, KIB, "-_./"))
		return xasprintf("%s: %s", header, value);
	base64_encode(&encoded, value, strnlen(value, KIB));
	return xasprintf("%s: =?base64?%s?=", header, buffer_text(&encoded));
}

static void ask(struct relay *relay)
{
	const json_t *params = json_object_get(relay->message, "params");
	autofree char *known = version_of(relay->message);
	autofree char *version = *known ? mirror("MCP-Protocol-Version", known) : NULL;
	autofree char *client = mirror("Mcp-Session-Id", session);
	autofree char *method = mirror("Mcp-Method", text_field(relay->message, "method"));
	autofree char *name = mirror("Mcp-Name", text_field(params, "name"));
	const char *const headers[] = {
		"Accept: application/json, text/event-stream", client, method, name, version, NULL
	};
	struct call call = { "POST",
			     "/mcp",
			     relay->message,
			     .on_bytes = on_bytes,
			     .context = relay,
			     .headers = headers,
			     .is_cancelled = &relay->is_cancelled };
	struct error err;
	int result = client_call(&relay->client, &call, &err);
	autojson json_t *answer = call.answer;

	if (json_object_get(answer, "jsonrpc"))
		pass_back(relay, json_incref(answer));
	else if (result < 0 && !relay->is_cancelled && (relay->id || json_is_array(relay->message)))
		print_error(relay->message, RPC_INTERNAL, err.text);
}

static void *run_relay(void *context)
{
	struct relay *relay = context;

	ask(relay);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(relay, link);
	relay_count--;
	pthread_cond_signal(&relay_ended);
	pthread_mutex_unlock(&lock);
	client_free(&relay->client);
	buffer_free(&relay->line);
	json_decref(relay->message);
	free(relay);
	return NULL;
}

static void wait_until_at_most(unsigned count)
{
	pthread_mutex_lock(&lock);
	while (relay_count > count)
		pthread_cond_wait(&relay_ended, &lock);
	pthread_mutex_unlock(&lock);
}

/* The daemon is looked for each time, since it may have been restarted on another port. */
static void start_relay(const json_t *message)
{
	struct client client = { 0 };
	struct error err;
	pthread_t thread;

	if (client_connect(&client, &err) < 0) {
		print_error(message, RPC_INTERNAL, err.text);
		return;
	}

	struct relay *relay = xcalloc(1, sizeof(*relay));

	*relay = (struct relay){ .client = client, .message = json_deep_copy(message) };
	relay->id = json_object_get(relay->message, "id");
	wait_until_at_most(AT_ONCE_MAX - 1);
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&relays, relay, link);
	relay_count++;
	pthread_mutex_unlock(&lock);
	if (pthread_create(&thread, NULL, run_relay, relay) == 0)
		pthread_detach(thread);
	else
		run_relay(relay);
}

/* A request by itself is cancelled by hanging up. Only the daemon can cancel one in a batch. */
static void cancel(const json_t *notification)
{
	const json_t *id = json_object_get(json_object_get(notification, "params"), "requestId");
	struct relay *relay;
	bool has_batch = false;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(relay, &relays, link) {
		has_batch |= json_is_array(relay->message);
		if (json_equal(relay->id, id))
			relay->is_cancelled = true;
	}
	pthread_mutex_unlock(&lock);
	if (has_batch)
		start_relay(notification);
}

/* The daemon has no use for other notifications. */
static void take_line(const char *line, size_t len)
{
	autojson json_t *message = json_from_any(line, len, NULL);
	const char *method = text_field(message, "method");

	if (!message)
		print_error(NULL, RPC_MALFORMED, "the line is not valid JSON with each name once");
	else if (json_array_size(message) || json_object_get(message, "id"))
		start_relay(message);
	else if (!*method)
		print_error(NULL, RPC_INVALID_REQUEST, "expected one message or one batch a line");
	else if (text_equal(method, "notifications/cancelled"))
		cancel(message);
}

int command_mcp(struct args *args, struct error *err)
{
	autofree char *line = NULL;
	size_t size = 0;

	random_hex(session, SESSION_DIGITS);
	if (isatty(STDIN_FILENO))
		fputs("This speaks MCP on standard input and output; have your MCP client start "
		      "it.\n",
		      stderr);
	for (ssize_t len; (len = getline(&line, &size, stdin)) > 0;)
		if (line[strspn(line, " \t\r\n")])
			take_line(line, len);
	wait_until_at_most(0);
	return 0;
}
