#include "api/sbxd/options.h"

#include <getopt.h>
#include <libgen.h>
#include <stdio.h>

#include "api/sbxd/attached_listing.h"
#include "api/sbxd/help.h"
#include "api/sbxd/settings.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/home/config_file.h"

#define EXIT_USAGE 2

static const struct option own_flags[] = {
	{ "home", required_argument, NULL, 'H' },   { "data", required_argument, NULL, 'd' },
	{ "config", required_argument, NULL, 'c' }, { "system", no_argument, NULL, 's' },
	{ "check", no_argument, NULL, 'k' },	    { "example-config", no_argument, NULL, 'e' },
	{ "attached", no_argument, NULL, 'a' },	    { "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },	    { 0 },
};

static void take_own_flag(struct options *options, int flag)
{
	switch (flag) {
	case 'H':
		options->home = optarg;
		break;
	case 'd':
		options->data = optarg;
		break;
	case 'c':
		options->config = optarg;
		break;
	case 's':
		options->is_service = true;
		break;
	case 'k':
		options->only_checks = true;
		break;
	case 'e':
		help_print_config();
		exit(0);
	case 'a':
		attached_listing_run();
	case 'h':
		help_print_usage();
		exit(0);
	case 'v':
		puts("sbxd " SANDBOXER_VERSION);
		exit(0);
	default:
		fputs("See sbxd --help.\n", stderr);
		exit(EXIT_USAGE);
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	struct option known[SETTINGS_COUNT + ARRAY_SIZE(own_flags)];

	for (size_t i = 0; i < SETTINGS_COUNT; i++)
		known[i] = (struct option){ setting_rows[i].name,
					    setting_rows[i].kind != SETTING_SWITCH, NULL, 0 };
	memcpy(known + SETTINGS_COUNT, own_flags, sizeof(own_flags));
	*options = (struct options){ .flags = xcalloc(argc, sizeof(*options->flags)) };
	for (int flag, index; (flag = getopt_long(argc, argv, "", known, &index)) != -1;) {
		if (flag)
			take_own_flag(options, flag);
		else
			options->flags[options->flag_count++] =
				(struct given_flag){ &setting_rows[index], optarg ?: "yes" };
	}
	if (optind < argc) {
		fprintf(stderr, "sbxd: unexpected argument %s; see sbxd --help\n", argv[optind]);
		exit(EXIT_USAGE);
	}
}

/* Links stay as they are, since a renewal may point them elsewhere. */
static char *path_from(const char *folder, const char *path)
{
	return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

char *options_absolute_path(const char *path)
{
	autofree char *here = get_current_dir_name();

	return path_from(here ?: "", path);
}

/* The daemon keeps its settings for as long as it runs. */
static int apply(const struct setting_row *setting, const char *value, const char *folder,
		 struct settings *settings, struct error *err)
{
	return settings_apply(
		setting, setting->kind == SETTING_PATH ? path_from(folder, value) : xstrdup(value),
		settings, err);
}

/* For an error: of a URL, only what follows its password. */
static const char *shown(const struct setting_row *setting, const char *value)
{
	const char *sign = strrchr(value, '@');

	if (setting->flags & SETTING_HOLDS_PASSWORD)
		return sign ?: "...";
	return sign && text_equal(setting->placeholder, "URL") ? sign : value;
}

static int apply_entry(const struct config_file *config, const struct config_entry *entry,
		       const char *folder, struct settings *settings, struct error *err)
{
	const struct setting_row *setting = setting_named(entry->key);
	const struct config_entry *last = config_file_find(config, entry->key);

	if (!setting)
		return error_set(err, 0,
				 "unknown key \"%s\"; 'sbxd --example-config' lists the keys",
				 entry->key);
	if (setting->kind != SETTING_LIST && last != entry)
		return error_set(err, 0, "%s is set again on line %u; remove one of the two",
				 entry->key, last->line);
	if (setting->kind != SETTING_LIST && !*entry->value)
		return error_set(err, 0, "%s has no value; give one, or remove the line",
				 entry->key);
	if (apply(setting, entry->value, folder, settings, err) < 0)
		return error_prefix(err, "%s = %.200s", entry->key, shown(setting, entry->value));
	return 0;
}

static int apply_file(const struct config_file *config, const char *here, struct settings *settings,
		      struct error *err)
{
	autofree char *path = path_from(here, config->path);
	const char *folder = dirname(path);

	for (size_t i = 0; i < config->count; i++)
		if (apply_entry(config, &config->entries[i], folder, settings, err) < 0)
			return error_prefix(err, "%s:%u", config->path, config->entries[i].line);
	return 0;
}

int options_apply(const struct options *options, const char *home, struct settings *settings,
		  struct error *err)
{
	autofree char *here = get_current_dir_name() ?: xstrdup("");
	autoconfig struct config_file config = { 0 };

	settings_apply_defaults(settings, options->is_service);
	if (config_file_read(&config, options->config, home, err) < 0 ||
	    (config.path && apply_file(&config, here, settings, err) < 0))
		return -1;

	const struct config_entry *certificate =
		config_file_find(&config, "tls-cert") ?: config_file_find(&config, "tls-key");

	for (size_t i = 0; i < options->flag_count; i++) {
		const struct given_flag *flag = &options->flags[i];

		if (apply(flag->setting, flag->value, here, settings, err) < 0)
			return error_prefix(err, "--%s %.200s", flag->setting->name,
					    shown(flag->setting, flag->value));
		if (text_after(flag->setting->name, "tls-"))
			certificate = NULL;
	}
	if (settings_check_certificate(settings, err) == 0)
		return settings_check_upstream_ca(settings, err);
	return certificate ? error_prefix(err, "%s:%u", config.path, certificate->line)
			   : error_prefix(err, "--tls-cert and --tls-key");
}
