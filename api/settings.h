/* What an operator can set. One table gives the flags, the config file's keys, and their help. */
#pragma once

#include "api/daemon.h"

#define SETTINGS_COUNT 19

enum setting_kind {
	SETTING_SINGLE,
	SETTING_SWITCH, /* its flag takes no value */
	SETTING_LIST,	/* each mention adds to it */
	SETTING_PATH,
};

struct setting {
	const char *name, *placeholder;
	enum setting_kind kind;
	int (*apply)(struct daemon_setup *setup, const char *value, struct error *err);
	const char *fallback; /* or NULL */
	const char *example;  /* for those without a fallback */
	const char *help;
};

extern const struct setting settings[SETTINGS_COUNT];

const struct setting *settings_find(const char *name);
void settings_apply_defaults(struct daemon_setup *setup, bool is_service);
/* value must outlive setup. */
int settings_apply(const struct setting *setting, const char *value, struct daemon_setup *setup,
		   struct error *err);
/* The one check that takes two settings. */
int settings_check_certificate(const struct daemon_setup *setup, struct error *err);
