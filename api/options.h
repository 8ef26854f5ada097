/* sbxd's flags, and how they and the config file make up its settings. */
#pragma once

#include "api/settings.h"

struct setting_flag {
	const struct setting *setting;
	const char *value;
};

struct options {
	const char *home, *data, *config;
	bool is_service, only_checks;
	struct setting_flag *flags;
	size_t flag_count;
	json_t *record; /* of the node, to store; or NULL */
};

/* Exits for --help, --version, --example-config, --attached and a usage error. */
void options_parse(struct options *options, int argc, char **argv);
char *options_absolute_path(const char *path);
/* Puts the defaults in setup, then the config file's settings, and then the flags'. */
int options_apply(const struct options *options, const char *home, struct daemon_setup *setup,
		  struct error *err);
