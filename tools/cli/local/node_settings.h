/*
 * The options of 'sbx up' that the state folder remembers, by the names of sbxd's flags. A command
 * that starts the daemon in passing uses them, and hosted ports keep their URLs.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/home/config_file.h"
#include "lib/home/settings.h"

/* A setting has a flag, and up to two for an emulated host. 'sbx up' has a few of its own. */
#define NODE_FLAGS_MAX (3 * SETTINGS_COUNT + 8)
#define LOOPBACK "127.0.0.1"

/* Moves those that are for one start alone into a new object. */
json_t *node_settings_take_once(json_t *settings);

/*
 * Adds the ports that neither given nor config names: those of before, if they are still free.
 * For an emulated host it also adds what that must know of config. Gives a copy.
 */
json_t *node_settings_choose_ports(const json_t *before, const json_t *given,
				   const struct config_file *config, bool emulate,
				   struct error *err);

/* These give the end of argv. They are for a child, which frees nothing. */
char **node_settings_add_flags(char **argv, const json_t *settings);
/*
 * Leads the ports and the files that settings and config name into the emulated host, and has the
 * daemon in there use them.
 */
char **node_settings_add_lab_flags(char **argv, json_t *settings, const struct config_file *config);
