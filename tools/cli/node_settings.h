/*
 * The network options of 'sbx up', by name. The state folder remembers them, so that a command
 * which starts the daemon in passing keeps to the operator's blocks, and hosted ports keep their
 * URLs.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/config_file.h"

#define NODE_SETTINGS_MAX 15

/* Those that were given last. */
json_t *node_settings_recall(int home_fd, struct error *err);
/*
 * Adds the ports that neither given nor config names: those of last time, if they are still free.
 * For an emulated host it also adds what that must know of config. Gives a copy.
 */
json_t *node_settings_choose_ports(int home_fd, const json_t *given,
				   const struct config_file *config, bool emulate,
				   struct error *err);
/* The API's port in an emulated host, or -1. */
int node_settings_choose_lab_port(const struct config_file *config, struct error *err);
void node_settings_remember(int home_fd, json_t *given, json_t *chosen);

/* These give the end of argv. They are for a child, which frees nothing. */
char **node_settings_add_flags(char **argv, const json_t *settings);
/* Leads the ports into the emulated host, and has the daemon in there listen for that. */
char **node_settings_add_lab_flags(char **argv, json_t *settings);

/* On 127.0.0.1, or 0. */
unsigned free_port(void);
