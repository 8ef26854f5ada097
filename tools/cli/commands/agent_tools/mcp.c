/* MCP over stdio: each line goes to the daemon's /mcp on a thread of its own, and the answer back.
 */
#include <pthread.h>
#include <sys/queue.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/proto/mcp.h"
#include "tools/cli/commands/commands.h"

#define AT_ONCE_MAX 256

struct relay {
	LIST_ENTRY(relay) link;
	struct client client;
	json_t *message, *id;
	atomic_bool is_cancelled;
};

static LIST_HEAD(, relay) relays;
static unsigned relay_count;
/* For those two, and for standard output. */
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

/* HTTP repeats parts of the body. In base64, any text can stand in a header. */
static char *mirror(const char *header, const char *value)
{
	autobuffer struct buffer encoded = { 0 };

	if (text_is_name(value, KIB, "-_./"))
		return xasprintf("%s: %s", header, value);
	base64_encode(&encoded, value, strnlen(value, KIB));
	return xasprintf("%s: =?base64?%s?=", header, buffer_text(&encoded));
}

static json_t *ask(struct relay *relay)
{
	const json_t *params = json_object_get(relay->message, "params");
	autofree char *version = mirror("MCP-Protocol-Version", mcp_version_in(params) ?: "");
	autofree char *method = mirror("Mcp-Method", text_field(relay->message, "method"));
	autofree char *name = json_object_get(params, "name")
				      ? mirror("Mcp-Name", text_field(params, "name"))
				      : NULL;
	const char *const headers[] = { "Accept: application/json, text/event-stream",
					mcp_version_in(params) ? version : NULL, method, name,
					NULL };
	struct call call = { "POST", "/mcp", relay->message, .headers = headers,
			     .is_cancelled = &relay->is_cancelled };
	struct error err;

	error_set(&err, 0, "the daemon's answer makes no sense");
	client_call(&relay->client, &call, &err);
	if (json_object_get(call.answer, "jsonrpc"))
		return call.answer;
	json_decref(call.answer);
	return rpc_error(relay->id, RPC_INTERNAL, err.text);
}

static void *run_relay(void *context)
{
	struct relay *relay = context;
	autojson json_t *answer = ask(relay);

	if (!relay->is_cancelled)
		print_message(json_incref(answer));
	pthread_mutex_lock(&lock);
	LIST_REMOVE(relay, link);
	relay_count--;
	pthread_cond_signal(&relay_ended);
	pthread_mutex_unlock(&lock);
	client_free(&relay->client);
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
		print_message(rpc_error(json_object_get(message, "id"), RPC_INTERNAL, err.text));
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

static void cancel(const json_t *id)
{
	struct relay *relay;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(relay, &relays, link)
		if (json_equal(relay->id, id))
			relay->is_cancelled = true;
	pthread_mutex_unlock(&lock);
}

/* The daemon keeps no session, so it has no use for notifications. */
static void take_line(const char *line, size_t len)
{
	autojson json_t *message = json_from_any(line, len, NULL);

	if (!message)
		print_message(rpc_error(NULL, RPC_MALFORMED,
					"the line is not valid JSON with each name once"));
	else if (!json_is_object(message))
		print_message(rpc_error(NULL, RPC_INVALID_REQUEST,
					"expected one message a line, and no batch"));
	else if (json_object_get(message, "id"))
		start_relay(message);
	else if (text_equal(text_field(message, "method"), "notifications/cancelled"))
		cancel(json_object_get(json_object_get(message, "params"), "requestId"));
}

int command_mcp(struct args *args, struct error *err)
{
	autofree char *line = NULL;
	size_t size = 0;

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
