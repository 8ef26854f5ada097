#include "tools/cli/local/node_settings.h"

#include <libgen.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/net/endpoint.h"

/* QEMU listens on each of the emulated host's ports, so it gets few. */
#define LAB_SSH_PORTS 128
#define LAB_SSH_PORTS_MAX 512
#define LAB_SSH_FIRST 22000
#define LAB_SSH_END 30000

/* Beside the daemon's settings. */
static const char *const own_names[] = { "config", "online", "unblock", "forget" };

json_t *node_settings_take_once(json_t *settings)
{
	json_t *once = json_object();

	for_each_setting(row) {
		if (!(row->flags & SETTING_ONCE))
			continue;
		json_object_set(once, row->name, json_object_get(settings, row->name));
		json_object_del(settings, row->name);
	}
	return once;
}

/* On 127.0.0.1, or 0. */
static unsigned free_port(void)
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

	for_each_setting(row) {
		const char *text = text_field(settings, row->name);

		if (!(row->flags & SETTING_LISTENS) || (!*text && !row->fallback))
			continue;
		if (!text_after(text, LOOPBACK ":") || endpoint_parse(text, &endpoint, err) < 0 ||
		    !endpoint.port || endpoint.last_port - endpoint.port >= LAB_SSH_PORTS_MAX)
			return error_set(
				err, 0,
				"%s is %s, but an emulated host can listen only on " LOOPBACK
				", on at most %d ports",
				row->name, text, LAB_SSH_PORTS_MAX);
	}
	return 0;
}

static void add_for_lab(json_t *settings, const struct config_file *config)
{
	const struct config_entry *offline = config_file_find(config, "offline");

	if (offline && config_parse_switch(offline->value) == 1)
		json_object_set_new(settings, "offline", json_true());
	for_each_setting(row) {
		const struct config_entry *entry = config_file_find(config, row->name);

		/* Port 0 asks for a free one, as leaving it out does. */
		if (row->flags & SETTING_LISTENS && entry &&
		    !json_object_get(settings, row->name) &&
		    !text_equal(entry->value, LOOPBACK ":0"))
			json_object_set_new(settings, row->name, json_string(entry->value));
	}
}

json_t *node_settings_choose_ports(const json_t *before, const json_t *given,
				   const struct config_file *config, bool emulate,
				   struct error *err)
{
	autojson json_t *chosen = json_deep_copy(given);
	const char *https = text_field(before, "https");

	if (emulate)
		add_for_lab(chosen, config);
	if (!json_object_get(chosen, "https") && (emulate || !config_file_find(config, "https")))
		json_object_set_new(chosen, "https",
				    is_free(https) ? json_string(https)
						   : json_sprintf(LOOPBACK ":%u", free_port()));
	if (emulate && !json_object_get(chosen, "listen"))
		json_object_set_new(chosen, "listen", json_sprintf(LOOPBACK ":%u", free_port()));
	if (emulate && !json_object_get(chosen, "ssh"))
		json_object_set_new(chosen, "ssh", choose_lab_ssh_ports(before));
	return emulate && check_for_lab(chosen, err) < 0 ? NULL : json_incref(chosen);
}

static char **add_flag(char **argv, const json_t *settings, const char *name)
{
	const json_t *value = json_object_get(settings, name);

	if (json_is_true(value))
		*argv++ = xasprintf("--%s", name);
	else if (json_is_string(value))
		*argv++ = xasprintf("--%s=%s", name, json_string_value(value));
	return argv;
}

char **node_settings_add_flags(char **argv, const json_t *settings)
{
	for_each_setting(row)
		argv = add_flag(argv, settings, row->name);
	for (size_t i = 0; i < ARRAY_SIZE(own_names); i++)
		argv = add_flag(argv, settings, own_names[i]);
	return argv;
}

static char **add_lab_files(char **argv, json_t *settings, const struct config_file *config)
{
	if (config->path) {
		*argv++ = xasprintf("--copy=%s", config->path);
		json_object_set_new(settings, "config", json_from_text(config->path));
	}
	for_each_setting(row) {
		const struct config_entry *entry = config_file_find(config, row->name);

		if (row->kind != SETTING_PATH)
			continue;
		if (json_object_get(settings, row->name))
			*argv++ = xasprintf("--copy=%s", text_field(settings, row->name));
		if (entry && *entry->value == '/')
			*argv++ = xasprintf("--copy=%s", entry->value);
		else if (entry)
			*argv++ = xasprintf("--copy=%s/%s", dirname(xstrdup(config->path)),
					    entry->value);
	}
	return argv;
}

char **node_settings_add_lab_flags(char **argv, json_t *settings, const struct config_file *config)
{
	argv = add_lab_files(argv, settings, config);
	for_each_setting(row) {
		const char *ports = text_after(text_field(settings, row->name), LOOPBACK ":");

		if (!(row->flags & SETTING_LISTENS) || !ports)
			continue;
		*argv++ = xasprintf("--forward=%s", ports);
		json_object_set_new(settings, row->name, json_sprintf("0.0.0.0:%s", ports));
	}
	if (!json_is_true(json_object_get(settings, "offline")))
		*argv++ = "--uplink";
	return argv;
}
