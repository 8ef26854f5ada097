/* The daemon's config file: lines of "key = value". settings.def says what the keys mean. */
#pragma once

#include "lib/base/error.h"

#define CONFIG_FILE_NAME "sandboxer.conf"

struct config_entry {
	char *key; /* in lower case, with "-" for "_" */
	char *value;
	unsigned line;
};

struct config_file {
	char *path; /* NULL if there is no file */
	struct config_entry *entries;
	size_t count;
};

/* Reads the named file; with NULL, the state folder's or else the installed one, if any. */
int config_file_read(struct config_file *config, const char *named, const char *home,
		     struct error *err);
/* The key's last entry, or NULL. */
const struct config_entry *config_file_find(const struct config_file *config, const char *key);
void config_file_free(struct config_file *config);

/* yes, no, true, false, on, off, 1 or 0. Gives 1, 0, or -1 for any other text. */
int config_parse_switch(const char *value);

#define autoconfig __attribute__((cleanup(config_file_free)))
