#include "api/sbxd/settings.h"

#include <sys/socket.h>

#include "api/core/operation.h"
#include "api/http/certificate.h"
#include "api/model/network/service.h"
#include "api/model/network/upstream_proxy.h"
#include "api/model/tool_rules.h"
#include "api/programs/helper/tls_files.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/home/config_file.h"
#include "lib/proto/walls.h"

/* Fixed, so that URLs outlast a restart. For other daemons, 'sbx up' remembers its choice. */
#define SERVICE_API "127.0.0.1:7900"
#define SERVICE_HTTPS "127.0.0.1:7901"
/* A hosted port's name adds a label, and the local CA's files a suffix. */
#define DOMAIN_MAX 200
#define UNPRIVILEGED_PORT_MIN 1024
#define SHARE_PERCENT_MAX 50
#define COUNT_MAX 256

static int parse_endpoint(const char *text, struct endpoint *endpoint, struct error *err)
{
	return endpoint_parse(text, endpoint, err);
}

static int parse_ports(const char *text, struct endpoint *ports, struct error *err)
{
	if (endpoint_parse(text, ports, err) < 0 || ports->port < UNPRIVILEGED_PORT_MIN)
		return error_set(
			err, 0,
			"give an address and ports from 1024 up, like 127.0.0.1:22000-29999");
	return 0;
}

static int parse_domain(const char *text, const char **domain, struct error *err)
{
	if (!is_domain_name(text) || strlen(text) > DOMAIN_MAX || !strchr(text, '.') ||
	    strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"))
		return error_set(err, 0,
				 "give a name in lower case with at least one dot, like "
				 "sandboxes.example.com");
	*domain = text;
	return 0;
}

static int parse_file(const char *text, const char **path, struct error *err)
{
	*path = text;
	return access(text, R_OK) < 0 ? error_set(err, errno, "read %s", text) : 0;
}

static int parse_contact(const char *text, const char **url, struct error *err)
{
	if (!text_is_name(text, KIB, "-._~:/?#@!$&'()*+,;=%") || !strpbrk(text, ":@"))
		return error_set(err, 0,
				 "give a mail address, or a URL like https://example.com/security");
	*url = strchr(text, ':') ? text : xasprintf("mailto:%s", text);
	return 0;
}

static int parse_switch(const char *text, bool *is_on, struct error *err)
{
	*is_on = config_parse_switch(text);
	return config_parse_switch(text) < 0 ? error_set(err, 0, "give yes or no") : 0;
}

static int parse_subnet(const char *text, struct cidr *subnet, struct error *err)
{
	if (cidr_parse(text, subnet, err) < 0)
		return -1;
	if (subnet->family != AF_INET || subnet->bits < 8 || subnet->bits > NET_SUBNET_BITS_MAX)
		return error_set(err, 0, "give an IPv4 range from /8 to /28, like 10.207.0.0/19");
	return 0;
}

static int parse_prefix(const char *text, struct cidr *prefix, struct error *err)
{
	static const struct cidr public_ipv6 = { AF_INET6, 3, { 0x20 } };

	if (cidr_parse(text, prefix, err) < 0)
		return -1;
	if (!cidr_contains(&public_ipv6, prefix) || prefix->bits > NET_IPV6_BITS_MAX)
		return error_set(err, 0,
				 "give a public prefix of /80 or larger, like 2001:db8:1::/64");
	return 0;
}

static int parse_ranges(const char *text, json_t **ranges, struct error *err)
{
	struct cidr range;

	return cidr_parse(text, &range, err)
		       ?: json_array_append_new(*ranges, json_string(cidr_text(&range)));
}

static int parse_blocked_ranges(const char *text, json_t **ranges, struct error *err)
{
	if (json_array_size(*ranges) == NET_BLOCKED_MAX)
		return error_set(err, 0, "give at most %d ranges", NET_BLOCKED_MAX);
	return parse_ranges(text, ranges, err);
}

static int parse_services(const char *text, json_t **services, struct error *err)
{
	struct service service, other;

	if (json_array_size(*services) == SERVICES_MAX)
		return error_set(err, 0, "give at most %d services", SERVICES_MAX);
	if (service_parse(text, &service, err) < 0)
		return -1;

	struct cidr address = service_address(&service);

	for_each_service(other, *services) {
		struct cidr taken = service_address(&other);

		if (cidr_equal(&address, &taken) && !text_equal(service.name, other.name))
			return error_set(
				err, 0, "%s and %s would have the same address; rename one of them",
				service.name, other.name);
	}
	return json_array_append_new(*services, json_string(text));
}

static int parse_proxy(const char *text, const char **url, struct error *err)
{
	struct place place;

	*url = text;
	return upstream_proxy_parse(text, &place, err);
}

static int parse_url(const char *text, const char **url, struct error *err)
{
	*url = text;
	if (*text == '/' || setting_is_url(text))
		return 0;
	return error_set(err, 0, "give a URL, or the full path of a file that holds one");
}

static int parse_name(const char *text, const char **name, struct error *err)
{
	*name = text;
	if (text_is_name(text, 63, "-_.") && !text_equal(text, "self"))
		return 0;
	return error_set(err, 0, "give up to 63 letters, digits, dots, dashes and underscores");
}

static int parse_login(const char *path, const char **login, struct error *err)
{
	return (*login = upstream_proxy_read_login(path, err)) ? 0 : -1;
}

static int parse_leaves(const char *text, unsigned *leaves, struct error *err)
{
	for (unsigned leave = 1; leave <= TOOLS_USE_ENVIRONMENTS; leave <<= 1) {
		if (text_equal(tool_leave_name(leave), text)) {
			*leaves |= leave;
			return 0;
		}
	}
	return error_set(err, 0, "give other-sandboxes, public-ports or environments");
}

static int parse_operations(const char *text, json_t **ids, struct error *err)
{
	const struct operation *operation = operation_named(text);

	if (!operation)
		return error_set(err, 0, "%.100s is no operationId in the API's openapi.yaml",
				 text);
	if (operation->traits & TRAIT_NEVER_FOR_CODE)
		return error_set(err, 0,
				 "%s would hand a key to the guest, or let code multiply its "
				 "limits; leave it out",
				 text);
	*ids = *ids ?: json_object();
	return json_object_set_new(*ids, text, json_true());
}

static int parse_ratio(const char *text, double *ratio, struct error *err)
{
	char *end;

	*ratio = strtod(text, &end);
	if (*end || !(*ratio > 0 && *ratio <= 1000))
		return error_set(err, 0, "give a number above 0 and up to 1000, like 1.5");
	return 0;
}

static int parse_mib(const char *text, uint64_t *mib, struct error *err)
{
	if (!units_parse_mib(text, mib) || *mib > UINT32_MAX)
		return error_set(err, 0, "give a size such as 512, 768M or 2G");
	return 0;
}

static int parse_count(const char *text, uint64_t *count, struct error *err)
{
	return text_to_number(text, COUNT_MAX, count)
		       ? 0
		       : error_set(err, 0, "give a number from 0 to %d", COUNT_MAX);
}

static int parse_share(const char *text, uint64_t *percent, struct error *err)
{
	size_t digits = strcspn(text, " %");
	autofree char *number = xstrndup(text, digits);
	const char *unit = text + digits;

	if (unit[strspn(unit, " %")] || !text_to_number(number, SHARE_PERCENT_MAX, percent))
		return error_set(err, 0, "give a percentage from 0 to %d", SHARE_PERCENT_MAX);
	return 0;
}

static int parse_baseline(const char *text, enum cpu_baseline *baseline, struct error *err)
{
	for (*baseline = 0; cpu_baseline_names[*baseline]; (*baseline)++)
		if (strcasecmp(text, cpu_baseline_names[*baseline]) == 0)
			return 0;
	*baseline = BASELINE_NONE;
	return error_set(err, 0,
			 "give x86-64-v2, x86-64-v3 or x86-64-v4, or host for all that it has");
}

static int parse_walls(const char *text, unsigned *walls, struct error *err)
{
	return walls_parse(text, walls, err);
}

static int parse(const struct setting_row *row, const char *text, struct settings *settings,
		 struct error *err)
{
	switch (row - setting_rows) {
#define SETTING(member, parser, ...) \
	case SETTING_ID_##member:    \
		return parse_##parser(text, &settings->member, err);
#include "lib/home/settings.def"
#undef SETTING
	default:
		abort();
	}
}

void settings_apply_defaults(struct settings *settings, bool is_service)
{
	struct error none;

	*settings = (struct settings){ .block = json_array(),
				       .allow_internal = json_array(),
				       .service = json_array() };
	for_each_setting(row)
		if (row->fallback)
			parse(row, row->fallback, settings, &none);
	/* The lab's host is small, and idle sandboxes use little of what they are promised. */
	if (getenv("SANDBOXER_LAB"))
		settings->overcommit = 16;
	if (is_service) {
		endpoint_parse(SERVICE_API, &settings->listen, &none);
		endpoint_parse(SERVICE_HTTPS, &settings->https, &none);
	}
}

int settings_apply(const struct setting_row *row, const char *value, struct settings *settings,
		   struct error *err)
{
	if (row->kind != SETTING_LIST)
		return parse(row, value, settings, err);

	autofree char *list = xstrdup(value);

	for (char *rest, *item = strtok_r(list, ", \t", &rest); item;
	     item = strtok_r(NULL, ", \t", &rest))
		if (parse(row, item, settings, err) < 0)
			return -1;
	return 0;
}

int settings_check_certificate(const struct settings *settings, struct error *err)
{
	autobuffer struct buffer pem = { 0 };

	if (!settings->tls_cert != !settings->tls_key)
		return error_set(err, 0, "tls-cert and tls-key go together");
	if (!settings->tls_key)
		return 0;

	struct tls_files files = { settings->tls_cert, settings->tls_key };
	SSL_CTX *context =
		tls_files_append(&files, &pem, err) < 0 ? NULL : certificate_load(&pem, err);

	SSL_CTX_free(context);
	return context ? 0 : -1;
}

int settings_check_upstream_ca(const struct settings *settings, struct error *err)
{
	if (!settings->upstream_ca)
		return 0;

	X509_STORE *store = X509_STORE_new();
	bool has_certificates = X509_STORE_load_file(store, settings->upstream_ca);

	X509_STORE_free(store);
	if (has_certificates)
		return 0;
	return error_set(
		err, 0,
		"upstream-ca: %s has no certificate in PEM, or a damaged one; 'openssl x509 "
		"-in FILE' converts other forms",
		settings->upstream_ca);
}
