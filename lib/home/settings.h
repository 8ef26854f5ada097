/* What an operator can set. The rows are in settings.def, which both sbxd and sbx expand. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum setting_kind {
	SETTING_SINGLE,
	SETTING_SWITCH, /* its flag takes no value */
	SETTING_LIST,	/* each mention adds to it */
	SETTING_PATH,	/* of a file, which an emulated host gets a copy of */
};

enum setting_flag {
	/* A restriction: it lasts until it is lifted by name, whoever starts the daemon. */
	SETTING_LASTS = 1 << 0,
	/* An address, whose ports are led into an emulated host. */
	SETTING_LISTENS = 1 << 1,
	/* For this start alone: a command that starts the daemon in passing does not repeat it. */
	SETTING_ONCE = 1 << 2,
	/* 'sbx up' has no flag of this name. */
	SETTING_NOT_FOR_UP = 1 << 3,
	/* 'sbx up' keeps it in a private file of the state folder, where the daemon finds it. */
	SETTING_HOLDS_PASSWORD = 1 << 4,
};

enum setting_id {
#define SETTING(member, ...) SETTING_ID_##member,
#include "lib/home/settings.def"
#undef SETTING
	SETTINGS_COUNT
};

struct setting_row {
	const char *name, *placeholder;
	enum setting_kind kind;
	unsigned flags;
	const char *fallback; /* or NULL */
	const char *example;  /* for those without a fallback */
	const char *help;
};

extern const struct setting_row setting_rows[SETTINGS_COUNT];

#define for_each_setting(row)                                \
	for (const struct setting_row *(row) = setting_rows; \
	     (row) < setting_rows + SETTINGS_COUNT; (row)++)

/* NULL if there is none. */
const struct setting_row *setting_named(const char *name);
bool setting_is_url(const char *text);
