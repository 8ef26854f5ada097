/*
 * The options that restrict a node last until they are lifted by name, whoever starts the daemon.
 * Settings are an object like a node record's "given": text, or true for a switch.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/home/config_file.h"

/* Whether an option of this name can be one that lasts. */
bool restrictions_include(const char *name);

/*
 * Carries out and removes the "online", "unblock" and "forget" of settings, and then gives settings
 * and the record each other's restrictions. Reads the config file that is to be used. The values
 * are not checked, so store the record only after that.
 */
int restrictions_settle(json_t *record, json_t *settings, const char *home,
			struct config_file *config, struct error *err);

/* As flags, the restrictions in settings that the record has neither as given nor from its file. */
char *restrictions_beyond(const json_t *record, const json_t *settings);
