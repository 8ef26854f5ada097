/* sbxd's flags, and how they and the config file make up its settings. */
#pragma once

#include "api/model/settings.h"
#include "lib/home/settings.h"

struct given_flag {
	const struct setting_row *setting;
	const char *value;
};

struct options {
	const char *home, *data, *config;
	bool is_service, only_checks;
	struct given_flag *flags;
	size_t flag_count;
	json_t *record; /* of the node, to store; or NULL */
};

/* Exits for --help, --version, --example-config, --attached and a usage error. */
void options_parse(struct options *options, int argc, char **argv);
char *options_absolute_path(const char *path);
/* Puts in the defaults, then the config file's settings, and then the flags'. */
int options_apply(const struct options *options, const char *home, struct settings *settings,
		  struct error *err);
