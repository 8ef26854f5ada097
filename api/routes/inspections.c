#include "api/routes/inspections.h"

#include "api/image/import.h"
#include "api/image/tool_run.h"
#include "api/model/report.h"
#include "api/operation/catalog.h"
#include "api/operation/schema.h"
#include "api/proxy/sites.h"
#include "api/routes/table.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define AT_ONCE_FOR_ACCOUNT 8
#define AT_ONCE_FOR_NODE 64

struct probe {
	LIST_ENTRY(probe) link;
	struct job job;
	struct exchange *exchange; /* NULL once the client has left */
	const struct route *route;
	int64_t account;
	int program_fd;
	char *order;
	struct tool_watch watch;
	json_t *fallback, *result;
};

static const char *kind_of(const struct route *route)
{
	return strrchr(route->pattern, '/') + 1;
}

static char *own_name(const struct daemon *daemon)
{
	return xasprintf("the Sandboxer node of %s", daemon->setup->domain);
}

static bool is_own(const struct request *request, const struct site *site)
{
	autorow struct sandbox_row row = { 0 };
	struct error ignored;

	return site->row.account == request->account &&
	       sandbox_rows_get(request->daemon->db, site->row.sandbox_id, &row, &ignored) > 0 &&
	       caller_reaches(&request->caller, row.id, &row.spec);
}

/* A token is there only for a port that the URL names, and a key that could read it anyway. */
static json_t *own_hosts(const struct request *request)
{
	const char *url = text_field(request->body, "url");
	bool may_read_tokens = caller_has_scopes(&request->caller, SCOPE_NETWORK);
	json_t *hosts = json_object();
	const struct site *site;

	for (size_t i = 0; *url && i < SITE_BUCKETS; i++) {
		LIST_FOREACH(site, &request->daemon->sites[i], link) {
			if (!is_own(request, site))
				continue;

			autofree char *name =
				xasprintf("%s.%s", site->row.label, request->daemon->setup->domain);
			bool has_token =
				may_read_tokens && !site->row.is_public && strcasestr(url, name);

			json_object_set_new(hosts, name,
					    has_token ? json_string(site->row.token) : json_null());
		}
	}
	return hosts;
}

static char *write_order(const struct request *request, const char *place)
{
	const struct endpoint *https = &request->daemon->setup->https;
	char proxy[ENDPOINT_TEXT_SIZE];
	autojson json_t *order =
		json_pack("{ss sO ss s{so so ss si}}", "kind", kind_of(request->route), "input",
			  request->body, "observedFrom", place, "node", "rules",
			  daemon_destination_rules(request->daemon), "ownHosts", own_hosts(request),
			  "proxy", endpoint_format(https, proxy), "httpsPort", https->port);

	return json_dumps(order, JSON_COMPACT);
}

static int run(struct job *job, struct error *err)
{
	struct probe *probe = container_of(job, struct probe, job);
	struct tool_run tool = {
		probe->program_fd, (char *[]){ "sbx-inspect", NULL }, probe->order, { -1, -1, -1 }
	};

	probe->result = tool_run(&tool, &probe->watch, err);
	return probe->result ? 0 : -1;
}

static void answer(const struct probe *probe, const struct error *failure)
{
	json_t *schema = json_object_get(catalog_find(probe->route->method, probe->route->pattern),
					 "output");
	struct error err;

	if (failure && failure->code == IMPORT_REFUSED) {
		answer_failure(probe->exchange, failure);
	} else if (!failure && schema_check(schema, probe->result, &err) == 0) {
		answer_json(probe->exchange, 200, json_incref(probe->result));
	} else {
		report_conclude(probe->fallback, PROBE_FAILED,
				"the inspection broke down or exceeded its limits: %.500s",
				(failure ?: &err)->text);
		answer_json(probe->exchange, 200, json_incref(probe->fallback));
	}
}

static void on_done(struct job *job, const struct error *failure)
{
	struct probe *probe = container_of(job, struct probe, job);

	if (probe->exchange)
		answer(probe, failure);
	LIST_REMOVE(probe, link);
	json_decref(probe->fallback);
	json_decref(probe->result);
	free(probe->watch.progress);
	free(probe->order);
	free(probe);
}

static void on_abandoned(struct exchange *exchange)
{
	struct probe *probe = exchange->context;

	probe->exchange = NULL;
	probe->watch.cancelled = true;
}

void inspections_cancel(struct daemon *daemon)
{
	struct probe *probe;

	LIST_FOREACH(probe, &daemon->probes, link)
		probe->watch.cancelled = true;
}

/* It answers if it gives false. */
static bool has_room(const struct request *request)
{
	unsigned all = 0, own = 0;
	const struct probe *probe;

	LIST_FOREACH(probe, &request->daemon->probes, link) {
		all++;
		own += probe->account == request->account;
	}
	if (own < AT_ONCE_FOR_ACCOUNT && all < AT_ONCE_FOR_NODE)
		return true;
	answer_error(
		request->exchange, 503,
		"an account can have %d inspections at once, and the node %d; wait for one to end",
		AT_ONCE_FOR_ACCOUNT, AT_ONCE_FOR_NODE);
	return false;
}

void route_inspect(struct request *request)
{
	static const struct exchange_ops ops = { .on_abandoned = on_abandoned };

	if (!request_fits_schema(request) || !has_room(request))
		return;

	struct daemon *daemon = request->daemon;
	struct probe *probe = xcalloc(1, sizeof(*probe));
	autofree char *place = own_name(daemon);

	*probe = (struct probe){ .job = { run, .done = on_done },
				 request->exchange,
				 request->route,
				 request->account,
				 daemon->setup->inspector_fd,
				 write_order(request, place),
				 { .lock = PTHREAD_MUTEX_INITIALIZER },
				 .fallback = report_new(kind_of(request->route), place) };
	LIST_INSERT_HEAD(&daemon->probes, probe, link);
	request->exchange->ops = &ops;
	request->exchange->context = probe;
	job_start(&daemon->jobs, &probe->job);
}

/* The result may go into a guest, and a gateway may have added credentials by any name. */
static bool is_harmless(const char *name)
{
	static const char *const names[] = {
		"accept",
		"accept-encoding",
		"accept-language",
		"cache-control",
		"connection",
		"content-length",
		"content-type",
		"forwarded",
		"host",
		"mcp-method",
		"mcp-name",
		"mcp-protocol-version",
		"origin",
		"user-agent",
		"via",
		"x-forwarded-for",
		"x-forwarded-host",
		"x-forwarded-port",
		"x-forwarded-proto",
		"x-real-ip",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(name, names[i]))
			return true;
	return text_after(name, "sec-fetch-");
}

void route_inspect_caller(struct request *request)
{
	const struct exchange *client = exchange_of_client(request->exchange);
	autofree char *place = own_name(request->daemon);
	json_t *report = report_new(kind_of(request->route), place), *headers = json_array();

	for (const char *given = NULL, *value;
	     http_next_header(&client->request, &given, &value);) {
		autofree char *name = text_lowered(xstrdup(given));

		json_array_append_new(
			headers, json_pack("{so so}", "name", json_from_text(name), "value",
					   json_from_text(is_harmless(name) ? value : "(hidden)")));
	}
	report_add(report, "address", json_string(exchange_peer(client)));
	report_add(report, "tls", json_boolean(exchange_is_tls(client)));
	report_add(report, "headers", headers);
	report_conclude(report, POSITIVE, "the request came from %s", exchange_peer(client));
	answer_json(request->exchange, 200, report);
}
