#include "api/settings.h"

#include <sys/socket.h>

#include "api/sandbox/spares.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/home/config_file.h"
#include "lib/proto/walls.h"

#define DEFAULT_SSH "127.0.0.1:22000-29999"
/* Fixed, so that URLs outlast a restart. For other daemons, 'sbx up' remembers its choice. */
#define SERVICE_API "127.0.0.1:7900"
#define SERVICE_HTTPS "127.0.0.1:7901"
/* A hosted port's name adds a label, and the local CA's files a suffix. */
#define DOMAIN_MAX 200
#define UNPRIVILEGED_PORT_MIN 1024

static int set_listen(struct daemon_setup *setup, const char *value, struct error *err)
{
	return endpoint_parse(value, &setup->api, err);
}

static int set_api_https(struct daemon_setup *setup, const char *value, struct error *err)
{
	return endpoint_parse(value, &setup->api_https, err);
}

static int set_https(struct daemon_setup *setup, const char *value, struct error *err)
{
	return endpoint_parse(value, &setup->https, err);
}

static int set_ssh(struct daemon_setup *setup, const char *value, struct error *err)
{
	if (endpoint_parse(value, &setup->ssh, err) < 0 || setup->ssh.port < UNPRIVILEGED_PORT_MIN)
		return error_set(err, 0,
				 "give an address and ports from 1024 up, like " DEFAULT_SSH);
	return 0;
}

static int set_domain(struct daemon_setup *setup, const char *value, struct error *err)
{
	if (!is_domain_name(value) || strlen(value) > DOMAIN_MAX || !strchr(value, '.') ||
	    strpbrk(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"))
		return error_set(err, 0,
				 "give a name in lower case with at least one dot, like "
				 "sandboxes.example.com");
	setup->domain = value;
	return 0;
}

static int require_readable(const char *path, struct error *err)
{
	return access(path, R_OK) < 0 ? error_set(err, errno, "read %s", path) : 0;
}

static int set_tls_cert(struct daemon_setup *setup, const char *value, struct error *err)
{
	setup->tls_files.certificate = value;
	setup->has_local_ca = false;
	return require_readable(value, err);
}

static int set_tls_key(struct daemon_setup *setup, const char *value, struct error *err)
{
	setup->tls_files.key = value;
	return require_readable(value, err);
}

static int set_security_contact(struct daemon_setup *setup, const char *value, struct error *err)
{
	if (!text_is_name(value, KIB, "-._~:/?#@!$&'()*+,;=%") || !strpbrk(value, ":@"))
		return error_set(err, 0,
				 "give a mail address, or a URL like https://example.com/security");
	setup->security_contact = strchr(value, ':') ? value : xasprintf("mailto:%s", value);
	return 0;
}

static int set_offline(struct daemon_setup *setup, const char *value, struct error *err)
{
	int is_on = config_parse_switch(value);

	setup->network.offline = is_on;
	return is_on < 0 ? error_set(err, 0, "give yes or no") : 0;
}

static int set_subnet(struct daemon_setup *setup, const char *value, struct error *err)
{
	struct cidr *subnet = &setup->network.subnet;

	if (cidr_parse(value, subnet, err) < 0)
		return -1;
	if (subnet->family != AF_INET || subnet->bits < 8 || subnet->bits > NET_SUBNET_BITS_MAX)
		return error_set(err, 0, "give an IPv4 range from /8 to /28, like 10.207.0.0/19");
	return 0;
}

static int set_ipv6(struct daemon_setup *setup, const char *value, struct error *err)
{
	static const struct cidr public_ipv6 = { AF_INET6, 3, { 0x20 } };
	struct cidr *prefix = &setup->network.ipv6;

	if (cidr_parse(value, prefix, err) < 0)
		return -1;
	if (!cidr_contains(&public_ipv6, prefix) || prefix->bits > NET_IPV6_BITS_MAX)
		return error_set(err, 0,
				 "give a public prefix of /80 or larger, like 2001:db8:1::/64");
	return 0;
}

static int add_blocked(struct daemon_setup *setup, const char *value, struct error *err)
{
	struct net_settings *network = &setup->network;

	if (network->blocked_count == NET_BLOCKED_MAX)
		return error_set(err, 0, "give at most %d ranges", NET_BLOCKED_MAX);
	return cidr_parse(value, &network->blocked[network->blocked_count++], err);
}

static int add_allowed_internal(struct daemon_setup *setup, const char *value, struct error *err)
{
	struct cidr range;

	if (cidr_parse(value, &range, err) < 0)
		return -1;
	return json_array_append_new(setup->allowed_internal, json_string(cidr_text(&range)));
}

static int add_tool_leave(struct daemon_setup *setup, const char *value, struct error *err)
{
	return tool_rules_add_leave(&setup->tool_rules, value, err);
}

static int add_tool_operation(struct daemon_setup *setup, const char *value, struct error *err)
{
	return tool_rules_add_operation(&setup->tool_rules, value, err);
}

static int set_overcommit(struct daemon_setup *setup, const char *value, struct error *err)
{
	char *end;
	double ratio = strtod(value, &end);

	if (*end || !(ratio > 0 && ratio <= 1000))
		return error_set(err, 0, "give a number above 0 and up to 1000, like 1.5");
	setup->memory_limit_mib = (uint64_t)((double)host_memory_mib() * ratio);
	return 0;
}

static int set_template_limit(struct daemon_setup *setup, const char *value, struct error *err)
{
	if (!units_parse_mib(value, &setup->template_limit_mib) ||
	    setup->template_limit_mib > UINT32_MAX)
		return error_set(err, 0, "give a size such as 512, 768M or 2G");
	return 0;
}

static int set_pool(struct daemon_setup *setup, const char *value, struct error *err)
{
	if (!text_to_number(value, POOL_SIZE_MAX, &setup->pool_size))
		return error_set(err, 0, "give a number from 0 to %d", POOL_SIZE_MAX);
	return 0;
}

static int add_waived(struct daemon_setup *setup, const char *value, struct error *err)
{
	return walls_parse(value, &setup->waived_walls, err);
}

const struct setting settings[SETTINGS_COUNT] = {
	{ "listen", "ADDRESS:PORT", SETTING_SINGLE, set_listen, "127.0.0.1:0", NULL,
	  "Where the API listens, without TLS. Port 0 is any free one. The service's default "
	  "is " SERVICE_API "." },
	{ "api-https", "ADDRESS:PORT", SETTING_SINGLE, set_api_https, NULL, "0.0.0.0:7943",
	  "Serve the API with TLS too, as api.DOMAIN." },
	{ "https", "ADDRESS:PORT", SETTING_SINGLE, set_https, "127.0.0.1:0", NULL,
	  "Where hosted ports are served. Port 0 is any free one. The service's default "
	  "is " SERVICE_HTTPS "." },
	{ "ssh", "ADDRESS:PORT-PORT", SETTING_SINGLE, set_ssh, DEFAULT_SSH, NULL,
	  "Each sandbox gets one of these ports for SSH." },
	{ "domain", "NAME", SETTING_SINGLE, set_domain, DEFAULT_DOMAIN, NULL,
	  "Hosted ports get names under this domain." },
	{ "tls-cert", "FILE", SETTING_PATH, set_tls_cert, NULL, "/etc/sandboxer/fullchain.pem",
	  "A certificate for *.DOMAIN, in PEM; without one, a local CA issues it. A renewal "
	  "needs no restart." },
	{ "tls-key", "FILE", SETTING_PATH, set_tls_key, NULL, "/etc/sandboxer/privkey.pem",
	  "The private key of that certificate." },
	{ "security-contact", "ADDRESS", SETTING_SINGLE, set_security_contact, NULL,
	  "security@example.com", "A mail address or a URL, for /.well-known/security.txt." },
	{ "offline", "yes|no", SETTING_SWITCH, set_offline, "no", NULL,
	  "Sandboxes reach no other machine." },
	{ "subnet", "CIDR", SETTING_SINGLE, set_subnet, NULL, "10.207.0.0/19",
	  "Sandboxes get IPv4 addresses from this; without it, from 10.207.0.0/19, or from the "
	  "next /19 if another daemon has that." },
	{ "ipv6", "PREFIX", SETTING_SINGLE, set_ipv6, NULL, "2001:db8:1::/64",
	  "Sandboxes get IPv6 addresses from this public prefix, of /80 or larger." },
	{ "block", "CIDR,...", SETTING_LIST, add_blocked, NULL, "203.0.113.0/24, 2001:db8:2::/48",
	  "Ranges that no sandbox may reach, besides the private ones." },
	{ "allow-internal", "CIDR,...", SETTING_LIST, add_allowed_internal, NULL, "10.1.2.0/24",
	  "Internal ranges that webhooks, inspections and image pulls, with their redirects, may "
	  "reach." },
	{ "mcp-allow", "WHAT,...", SETTING_LIST, add_tool_leave, NULL, "public-ports",
	  "What MCP tools and executed code may use too: other-sandboxes, public-ports, "
	  "environments." },
	{ "mcp-operations", "OPERATION,...", SETTING_LIST, add_tool_operation, NULL,
	  "createSandbox, exec, deleteSandbox",
	  "What executed code may call, besides the operations that only read." },
	{ "overcommit", "RATIO", SETTING_SINGLE, set_overcommit, "2", NULL,
	  "Running sandboxes may have this many times the host's memory. In the emulated host "
	  "the default is 16." },
	{ "template-limit", "SIZE", SETTING_SINGLE, set_template_limit, "8G", NULL,
	  "Templates are evicted beyond this size. A bare number is MiB." },
	{ "pool", "COUNT", SETTING_SINGLE, set_pool, "0", NULL,
	  "Keep this many sandboxes started, of each kind that is in demand." },
	{ "waive", "WALL,...", SETTING_LIST, add_waived, NULL, "cgroup",
	  "Run sandboxes without these walls of the jail: seccomp, uid, namespaces, cgroup, "
	  "landlock, limits." },
};

const struct setting *settings_find(const char *name)
{
	for (size_t i = 0; i < SETTINGS_COUNT; i++)
		if (text_equal(settings[i].name, name))
			return &settings[i];
	return NULL;
}

void settings_apply_defaults(struct daemon_setup *setup, bool is_service)
{
	struct error none;

	setup->has_local_ca = true;
	setup->allowed_internal = json_array();
	for (size_t i = 0; i < SETTINGS_COUNT; i++)
		if (settings[i].fallback)
			settings[i].apply(setup, settings[i].fallback, &none);
	/* The lab's host is small, and idle sandboxes use little of what they are promised. */
	if (getenv("SANDBOXER_LAB"))
		set_overcommit(setup, "16", &none);
	if (is_service) {
		set_listen(setup, SERVICE_API, &none);
		set_https(setup, SERVICE_HTTPS, &none);
	}
}

int settings_apply(const struct setting *setting, const char *value, struct daemon_setup *setup,
		   struct error *err)
{
	if (setting->kind != SETTING_LIST)
		return setting->apply(setup, value, err);

	autofree char *list = xstrdup(value);

	for (char *rest, *item = strtok_r(list, ", \t", &rest); item;
	     item = strtok_r(NULL, ", \t", &rest))
		if (setting->apply(setup, item, err) < 0)
			return -1;
	return 0;
}

int settings_check_certificate(const struct daemon_setup *setup, struct error *err)
{
	if (!setup->tls_files.certificate != !setup->tls_files.key)
		return error_set(err, 0, "tls-cert and tls-key go together");
	return setup->tls_files.key ? tls_files_check(&setup->tls_files, err) : 0;
}
