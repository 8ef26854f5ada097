/* net, host and unhost */
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/table.h"

static bool has_no_policy_options(const struct args *args)
{
	if (json_object_size(args->sandbox))
		log_line("only 'sbx net set' takes these options");
	return !json_object_size(args->sandbox);
}

static int show(const struct client *client, struct args *args, char **operands, struct error *err)
{
	if (!has_no_policy_options(args))
		return EXIT_USAGE;

	autojson json_t *network =
		client_ask_sandbox(client, "GET", operands[0], "/network", NULL, err);

	if (network && args->json)
		print_json(network);
	else if (network)
		table_print_fields(network);
	return network ? 0 : -1;
}

static int set(const struct client *client, struct args *args, char **operands, struct error *err)
{
	if (!json_object_size(args->sandbox)) {
		log_line("give --internet, --no-network, --allow, --deny or --bandwidth");
		return EXIT_USAGE;
	}

	autojson json_t *sandbox =
		client_ask_sandbox(client, "PATCH", operands[0], "/network", args->sandbox, err);

	if (sandbox && args->json)
		print_json(sandbox);
	return sandbox ? 0 : -1;
}

/* Adds the fields that the table shows. */
static void summarize(json_t *record)
{
	const char *method = text_field(record, "method");
	autobuffer struct buffer detail = { 0 };
	char sent[SIZE_TEXT_SIZE], received[SIZE_TEXT_SIZE];
	json_t *secret;
	size_t i;

	if (*method)
		buffer_printf(&detail, "%s %s ", method, text_field(record, "path"));
	if (number_field(record, "status"))
		buffer_printf(&detail, "%lld ", number_field(record, "status"));
	json_array_foreach(json_object_get(record, "secrets"), i, secret)
		buffer_printf(&detail, "%s%s ", i ? "" : "with ", json_string_value(secret));
	buffer_printf(&detail, "%s", text_field(record, "reason"));
	json_object_update_new(
		record,
		json_pack("{ss ss ss ss?}", "host",
			  text_or_null(text_field(record, "name")) ?: table_cell(record, "address"),
			  "sent", table_size(sent, number_field(record, "bytesSent")), "received",
			  table_size(received, number_field(record, "bytesReceived")), "detail",
			  text_or_null(text_trimmed(detail.data))));
}

static int show_log(const struct client *client, struct args *args, char **operands,
		    struct error *err)
{
	static const struct column columns[] = { { "LAST", "lastAt" },	 { "VERDICT", "verdict" },
						 { "KIND", "kind" },	 { "HOST", "host" },
						 { "PORT", "port" },	 { "COUNT", "count" },
						 { "SENT", "sent" },	 { "RECEIVED", "received" },
						 { "DETAIL", "detail" }, { 0 } };
	if (!has_no_policy_options(args))
		return EXIT_USAGE;

	autojson json_t *answer =
		client_ask_sandbox(client, "GET", operands[0], "/network/log", NULL, err);
	json_t *records = json_object_get(answer, "records"), *record;
	size_t i;

	json_array_foreach(args->json ? NULL : records, i, record)
		summarize(record);
	return show_table(args, json_incref(records), columns);
}

static int list_services(const struct client *client, struct args *args, char **operands,
			 struct error *err)
{
	static const struct column columns[] = { { "NAME", "name" },
						 { "TARGET", "target" },
						 { 0 } };

	if (!has_no_policy_options(args))
		return EXIT_USAGE;

	autojson json_t *answer = client_ask(client, "GET", "/v1/network/services", NULL, err);

	return show_table(args, json_incref(json_object_get(answer, "services")), columns);
}

int command_net(struct args *args, struct error *err)
{
	static const struct verb verbs[] = { { "show", "ID", 1, 1, show },
					     { "set", "ID", 1, 1, set },
					     { "log", "ID", 1, 1, show_log },
					     { "services", "", 0, 0, list_services },
					     { 0 } };

	return verbs_run("net", verbs, args, err);
}

static json_t *ask_about_port(struct args *args, const char *method, json_t *body,
			      struct error *err)
{
	struct client client;
	uint64_t port;

	if (!text_to_number(args->operands[1], UINT16_MAX, &port) || !port) {
		error_set(err, 0, "\"%s\" is no port; give a number from 1 to 65535",
			  args->operands[1]);
		return NULL;
	}

	autofree char *route = xasprintf("/ports/%u", (unsigned)port);

	return client_connect(&client, err) < 0
		       ? NULL
		       : client_ask_sandbox(&client, method, args->operands[0], route, body, err);
}

static int list_ports(struct args *args, struct error *err)
{
	autojson json_t *answer = NULL;
	struct client client;
	json_t *port;
	size_t i;

	if (client_connect(&client, err) < 0 ||
	    !(answer = client_ask_sandbox(&client, "GET", args->operands[0], "/ports", NULL, err)))
		return -1;
	if (args->json) {
		print_json(json_object_get(answer, "ports"));
		return 0;
	}
	printf("%-5s  %-6s  %s\n", "PORT", "ACCESS", "URL");
	json_array_foreach(json_object_get(answer, "ports"), i, port)
		printf("%-5lld  %-6s  %s\n", number_field(port, "port"),
		       json_is_true(json_object_get(port, "public")) ? "public" : "token",
		       text_field(port, "accessUrl"));
	return 0;
}

int command_host(struct args *args, struct error *err)
{
	if (!args->operands[1])
		return list_ports(args, err);

	autojson json_t *body = json_pack("{sb sb sb}", "localhost",
					  json_object_get(args->named, "localhost") != NULL,
					  "public", json_object_get(args->named, "public") != NULL,
					  "wake", !json_object_get(args->named, "no-wake"));
	autojson json_t *port = ask_about_port(args, "PUT", body, err);

	if (port && args->json)
		print_json(port);
	else if (port)
		puts(text_field(port, "accessUrl"));
	return port ? 0 : -1;
}

int command_unhost(struct args *args, struct error *err)
{
	autojson json_t *answer = ask_about_port(args, "DELETE", NULL, err);

	return answer ? 0 : -1;
}
