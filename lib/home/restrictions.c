#include "lib/home/restrictions.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/home/settings.h"
#include "lib/net/cidr.h"

#define SEPARATORS ", \t"

/* No key of the file can name the file, so it has no row of its own among the settings. */
static const struct setting_row config_row = { .name = "config",
					       .kind = SETTING_PATH,
					       .flags = SETTING_LASTS };

/* The first one for NULL, and NULL after the last. */
static const struct setting_row *restriction_after(const struct setting_row *row)
{
	if (row == &config_row)
		return NULL;
	for (row = row ? row + 1 : setting_rows; row < setting_rows + SETTINGS_COUNT; row++)
		if (row->flags & (SETTING_LASTS | SETTING_LISTENS))
			return row;
	return &config_row;
}

#define for_each(each) \
	for (const struct setting_row *(each) = NULL; ((each) = restriction_after(each));)

bool restrictions_include(const char *name)
{
	for_each(each)
		if (text_equal(each->name, name))
			return true;
	return false;
}

/* A set, as an object's keys, in which a range has one spelling. Any other word stays as it is. */
static json_t *set_of(const char *list)
{
	autofree char *copy = xstrdup(list);
	json_t *set = json_object();
	struct error ignored;
	struct cidr range;

	for (char *rest, *word = strtok_r(copy, SEPARATORS, &rest); word;
	     word = strtok_r(NULL, SEPARATORS, &rest))
		json_object_set_new(
			set, cidr_parse(word, &range, &ignored) < 0 ? word : cidr_text(&range),
			json_true());
	return set;
}

/* Sets a list of settings to its items with those of added, and without those of removed. */
static void change_list(json_t *settings, const char *name, const char *added, const char *removed)
{
	autofree char *both = xasprintf("%s,%s", text_field(settings, name), added);
	autojson json_t *ranges = set_of(both), *unwanted = set_of(removed);
	autobuffer struct buffer list = { 0 };
	const char *range;
	json_t *unused;

	json_object_foreach(ranges, range, unused)
		if (!json_object_get(unwanted, range))
			buffer_printf(&list, "%s%s", list.len ? "," : "", range);
	if (list.len)
		json_object_set_new(settings, name, json_from_text(buffer_text(&list)));
	else
		json_object_del(settings, name);
}

/* Likewise for each list that lasts. added and removed are settings too, or NULL. */
static void change_lists(json_t *settings, const json_t *added, const json_t *removed)
{
	for_each(each)
		if (each->kind == SETTING_LIST)
			change_list(settings, each->name, text_field(added, each->name),
				    text_field(removed, each->name));
}

static json_t *restrictions_in_file(const struct config_file *config)
{
	autofree char *path = config->path ? realpath(config->path, NULL) : NULL;
	json_t *found = json_pack("{so}", "path", json_from_text(path ?: ""));

	for (const struct config_entry *entry = config->entries;
	     entry != config->entries + config->count; entry++) {
		for_each(each) {
			if (!text_equal(each->name, entry->key) || !(each->flags & SETTING_LASTS))
				continue;
			if (each->kind == SETTING_LIST)
				change_list(found, each->name, entry->value, "");
			else if (each->kind == SETTING_SINGLE)
				json_object_set_new(found, each->name,
						    json_from_text(entry->value));
			else if (each->kind == SETTING_SWITCH &&
				 config_parse_switch(entry->value) == 1)
				json_object_set_new(found, each->name, json_true());
		}
	}
	return found;
}

/* Taking a line out of a file lifts it. Reading another file, or none, does not. */
static void inherit_from_former_file(json_t *given, const json_t *former, const json_t *file)
{
	autojson json_t *left = json_deep_copy(former);

	if (!left || text_equal(text_field(former, "path"), text_field(file, "path")))
		return;
	change_lists(left, NULL, file);
	change_lists(given, left, NULL);
	for_each(each)
		if (json_object_get(left, each->name) && !json_object_get(given, each->name) &&
		    !json_object_get(file, each->name))
			json_object_set(given, each->name, json_object_get(left, each->name));
}

static int refuse_to_forget(const char *name, struct error *err)
{
	autobuffer struct buffer names = { 0 };

	for_each(each)
		buffer_printf(&names, "%s%s", names.len ? ", " : "", each->name);
	return error_set(err, 0, "--forget %s: give one of %s", name, buffer_text(&names));
}

static int forget(json_t *given, json_t *names, struct error *err)
{
	const char *name;
	json_t *unused;

	json_object_foreach(names, name, unused) {
		if (!restrictions_include(name))
			return refuse_to_forget(name, err);
		json_object_del(given, name);
	}
	return 0;
}

static int go_online(json_t *given, const json_t *settings, const json_t *file, struct error *err)
{
	if (json_object_get(settings, "offline"))
		return error_set(err, 0, "give only one of --offline and --online");
	if (json_object_get(file, "offline"))
		return error_set(err, 0, "--online: %s sets offline; remove that line",
				 text_field(file, "path"));
	json_object_del(given, "offline");
	return 0;
}

static int unblock(json_t *given, const json_t *settings, const json_t *file, struct error *err)
{
	autojson json_t *ranges = set_of(text_field(settings, "unblock"));
	autojson json_t *blocked = set_of(text_field(given, "block"));
	autojson json_t *asked = set_of(text_field(settings, "block"));
	autojson json_t *in_file = set_of(text_field(file, "block"));
	const char *range;
	json_t *unused;

	json_object_foreach(ranges, range, unused) {
		if (json_object_get(asked, range))
			return error_set(err, 0, "give %s to only one of --block and --unblock",
					 range);
		if (json_object_get(in_file, range))
			return error_set(err, 0, "--unblock %s: %s blocks it; remove it there",
					 range, text_field(file, "path"));
		if (!json_object_get(blocked, range))
			return error_set(err, 0,
					 "--unblock %s: name a range as it was given to --block, "
					 "which has %s",
					 range, text_or_null(text_field(given, "block")) ?: "none");
	}
	change_list(given, "block", "", text_field(settings, "unblock"));
	return 0;
}

static bool is_on_loopback(const char *endpoint)
{
	return text_after(endpoint, "127.") || text_after(endpoint, "[::1]");
}

static void share(json_t *given, json_t *settings, const struct config_file *config)
{
	change_lists(given, settings, NULL);
	for_each(each) {
		json_t *asked =
			each->kind == SETTING_LIST ? NULL : json_object_get(settings, each->name);
		json_t *value = asked ?: json_object_get(given, each->name);

		/* An address lasts only on loopback, and only in place of the config file's. */
		if (!value) {
			json_object_del(settings, each->name);
		} else if (each->flags & SETTING_LASTS ||
			   (config_file_find(config, each->name) &&
			    is_on_loopback(json_string_value(value) ?: ""))) {
			json_object_set(settings, each->name, value);
			json_object_set(given, each->name, value);
		} else if (asked && json_object_get(given, each->name)) {
			json_object_set(given, each->name, asked);
		}
	}
}

int restrictions_settle(json_t *record, json_t *settings, const char *home,
			struct config_file *config, struct error *err)
{
	json_t *given = json_object_get(record, "given");
	autojson json_t *forgotten = set_of(text_field(settings, "forget"));
	const char *named = text_or_null(text_field(settings, "config"));
	const char *recalled = named || json_object_get(forgotten, "config")
				       ? NULL
				       : text_or_null(text_field(given, "config"));

	if (config_file_read(config, named ?: recalled, home, err) < 0)
		return recalled ? error_remedy(err, "to do without it: sbx up --forget config")
				: -1;

	autojson json_t *file = restrictions_in_file(config);

	inherit_from_former_file(given, json_object_get(record, "file"), file);
	json_object_set(record, "file", file);
	if (unblock(given, settings, file, err) < 0 || forget(given, forgotten, err) < 0 ||
	    (json_object_get(settings, "online") && go_online(given, settings, file, err) < 0))
		return -1;
	json_object_del(settings, "online");
	json_object_del(settings, "unblock");
	json_object_del(settings, "forget");
	share(given, settings, config);
	return 0;
}

char *restrictions_beyond(const json_t *record, const json_t *settings)
{
	const json_t *given = json_object_get(record, "given");
	const json_t *file = json_object_get(record, "file");
	autojson json_t *left = json_deep_copy(settings);
	autobuffer struct buffer flags = { 0 };

	change_lists(left, NULL, given);
	change_lists(left, NULL, file);
	for_each(each) {
		const json_t *value = json_object_get(left, each->name);
		const char *text = json_string_value(value);
		const json_t *known =
			json_object_get(given, each->name) ?: json_object_get(file, each->name);

		if (value && !json_equal(value, known))
			buffer_printf(&flags, "%s--%s%s%s", flags.len ? " " : "", each->name,
				      text ? " " : "", text ?: "");
	}
	return xstrdup(buffer_text(&flags));
}
