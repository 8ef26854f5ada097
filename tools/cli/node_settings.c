#include "tools/cli/node_settings.h"

#include <fcntl.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/endpoint.h"
#include "lib/fdio.h"
#include "lib/home.h"
#include "lib/log.h"
#include "lib/text.h"
#include "tools/cli/client.h"

#define FORMAT 1
#define LOOPBACK "127.0.0.1"
/* QEMU listens on each of the emulated host's ports, so it gets few. */
#define LAB_SSH_PORTS 128
#define LAB_SSH_PORTS_MAX 512
#define LAB_SSH_FIRST 22000
#define LAB_SSH_END 30000

static const char *const names[NODE_SETTINGS_MAX] = {
	"offline",  "ipv6",	 "subnet",	  "block",     "domain",	 "https",
	"tls-cert", "tls-key",	 "ssh",		  "api-https", "allow-internal", "security-contact",
	"config",   "mcp-allow", "mcp-operations"
};
static const char *const listeners[] = { "https", "ssh", "api-https" };

static json_t *read_part(int home_fd, const char *part, struct error *err)
{
	autobuffer struct buffer text = { 0 };

	if (read_file_at(home_fd, HOME_NETWORK, &text, MIB) < 0 && errno == ENOENT)
		return json_object();

	autojson json_t *file = json_loads(buffer_text(&text), 0, NULL);

	if (number_field(file, "format") == FORMAT && json_is_object(json_object_get(file, part)))
		return json_incref(json_object_get(file, part));
	error_set(err, 0,
		  "cannot read " HOME_NETWORK
		  " in the state folder; 'sbx up' with your options writes it anew");
	return NULL;
}

json_t *node_settings_recall(int home_fd, struct error *err)
{
	return read_part(home_fd, "given", err);
}

void node_settings_remember(int home_fd, json_t *given, json_t *chosen)
{
	autojson json_t *file =
		json_pack("{si sO sO}", "format", FORMAT, "given", given, "chosen", chosen);
	autofree char *text = json_dumps(file, JSON_INDENT(2));

	if (replace_file_at(home_fd, HOME_NETWORK, text, strlen(text), 0644) < 0)
		log_line("cannot write " HOME_NETWORK
			 " (%m), so a later start needs these options again");
}

unsigned free_port(void)
{
	struct endpoint endpoint;
	struct error ignored;
	autoclose int fd = endpoint_parse(LOOPBACK ":0", &endpoint, &ignored)
				   ?: endpoint_listen(&endpoint, &ignored);

	return fd < 0 ? 0 : endpoint.port;
}

static bool is_free(const char *text)
{
	struct endpoint endpoint;
	struct error ignored;

	if (!text_after(text, LOOPBACK ":") || endpoint_parse(text, &endpoint, &ignored) < 0)
		return false;
	for (unsigned port = endpoint.port, last = MAX(port, endpoint.last_port); port <= last;
	     port++) {
		endpoint.port = port;

		autoclose int fd = endpoint_listen(&endpoint, &ignored);

		if (fd < 0)
			return false;
	}
	return true;
}

static json_t *choose_lab_ssh_ports(const json_t *before)
{
	if (is_free(text_field(before, "ssh")))
		return json_string(text_field(before, "ssh"));
	for (unsigned first = LAB_SSH_FIRST; first < LAB_SSH_END; first += LAB_SSH_PORTS) {
		autofree char *range =
			xasprintf(LOOPBACK ":%u-%u", first, first + LAB_SSH_PORTS - 1);

		if (is_free(range))
			return json_string(range);
	}
	return NULL;
}

static int check_for_lab(const json_t *settings, struct error *err)
{
	struct endpoint endpoint;

	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
		const char *text = text_field(settings, listeners[i]);

		if (!*text && text_equal(listeners[i], "api-https"))
			continue;
		if (!text_after(text, LOOPBACK ":") || endpoint_parse(text, &endpoint, err) < 0 ||
		    !endpoint.port || endpoint.last_port - endpoint.port >= LAB_SSH_PORTS_MAX)
			return error_set(err, 0,
					 "for an emulated host, give --%s " LOOPBACK
					 " and at most %d ports",
					 listeners[i], LAB_SSH_PORTS_MAX);
	}
	return 0;
}

static void add_for_lab(json_t *settings, const struct config_file *config)
{
	const struct config_entry *offline = config_file_find(config, "offline");

	if (offline && config_parse_switch(offline->value) == 1)
		json_object_set_new(settings, "offline", json_true());
	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
		const struct config_entry *entry = config_file_find(config, listeners[i]);

		/* Port 0 asks for a free one, as leaving it out does. */
		if (entry && !json_object_get(settings, listeners[i]) &&
		    !text_equal(entry->value, LOOPBACK ":0"))
			json_object_set_new(settings, listeners[i], json_string(entry->value));
	}
}

int node_settings_choose_lab_port(const struct config_file *config, struct error *err)
{
	const struct config_entry *entry = config_file_find(config, "listen");
	uint64_t port = 0;

	if (entry &&
	    !text_to_number(text_after(entry->value, LOOPBACK ":") ?: "", UINT16_MAX, &port))
		return error_set(err, 0, "%s:%u: an emulated host can listen only on " LOOPBACK,
				 config->path, entry->line);
	return (int)(port ?: free_port());
}

json_t *node_settings_choose_ports(int home_fd, const json_t *given,
				   const struct config_file *config, bool emulate,
				   struct error *err)
{
	autojson json_t *before = read_part(home_fd, "chosen", err);
	autojson json_t *chosen = json_deep_copy(given);
	const char *https = text_field(before, "https");

	if (emulate)
		add_for_lab(chosen, config);
	if (!json_object_get(chosen, "https") && (emulate || !config_file_find(config, "https")))
		json_object_set_new(chosen, "https",
				    is_free(https) ? json_string(https)
						   : json_sprintf(LOOPBACK ":%u", free_port()));
	if (emulate && !json_object_get(chosen, "ssh"))
		json_object_set_new(chosen, "ssh", choose_lab_ssh_ports(before));
	return emulate && check_for_lab(chosen, err) < 0 ? NULL : json_incref(chosen);
}

char **node_settings_add_flags(char **argv, const json_t *settings)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const json_t *value = json_object_get(settings, names[i]);

		if (json_is_true(value))
			*argv++ = xasprintf("--%s", names[i]);
		else if (json_is_string(value))
			*argv++ = xasprintf("--%s=%s", names[i], json_string_value(value));
	}
	return argv;
}

char **node_settings_add_lab_flags(char **argv, json_t *settings)
{
	for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
		const char *ports = text_after(text_field(settings, listeners[i]), LOOPBACK ":");

		if (!ports)
			continue;
		*argv++ = xasprintf("--forward=%s", ports);
		json_object_set_new(settings, listeners[i], json_sprintf("0.0.0.0:%s", ports));
	}
	if (!json_is_true(json_object_get(settings, "offline")))
		*argv++ = "--uplink";
	return argv;
}
