#include "api/sbxd/recall.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "lib/home/node_record.h"
#include "lib/home/restrictions.h"

/* Takes them out of the flags. */
static json_t *take_restrictions(struct options *options)
{
	json_t *taken = json_object();
	size_t kept = 0;

	for (size_t i = 0; i < options->flag_count; i++) {
		struct given_flag flag = options->flags[i];
		const char *name = flag.setting->name;
		const char *before =
			flag.setting->kind == SETTING_LIST ? text_field(taken, name) : "";
		autofree char *value = xasprintf("%s%s%s", before, *before ? "," : "", flag.value);

		if (!restrictions_include(name))
			options->flags[kept++] = flag;
		else if (flag.setting->kind == SETTING_SWITCH)
			json_object_set_new(taken, name, json_true());
		else
			json_object_set_new(taken, name, json_from_text(value));
	}
	options->flag_count = kept;
	if (options->config) {
		autofree char *path = options_absolute_path(options->config);

		json_object_set_new(taken, "config", json_from_text(path));
	}
	return taken;
}

static void put_back(struct options *options, json_t *restrictions)
{
	const char *name;
	json_t *value;

	options->flags = xrealloc(options->flags,
				  (options->flag_count + SETTINGS_COUNT) * sizeof(*options->flags));
	json_object_foreach(restrictions, name, value) {
		const char *text = xstrdup(json_string_value(value) ?: "yes");

		if (text_equal(name, "config"))
			options->config = text;
		else
			options->flags[options->flag_count++] =
				(struct given_flag){ setting_named(name), text };
	}
}

int recall_restrictions(struct options *options, const char *home, struct error *err)
{
	autojson json_t *before = node_record_load(home, err), *record = json_deep_copy(before);
	autojson json_t *restrictions = take_restrictions(options);
	autoconfig struct config_file config = { 0 };
	bool is_told_offline = json_object_get(restrictions, "offline");

	if (!record || restrictions_settle(record, restrictions, home, &config, err) < 0)
		return -1;
	/* This lab reaches no other machine as it is, and its namespaces stand in for them. */
	if (!is_told_offline && nonempty_variable("LAB_OFFLINE"))
		json_object_del(restrictions, "offline");
	put_back(options, restrictions);
	if (!json_equal(before, record))
		options->record = json_incref(record);
	return 0;
}
