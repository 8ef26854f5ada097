/* Starting a daemon without being root. For the emulated host, root in a user namespace will do. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* Whether this user can run the emulated host on this state folder. */
bool root_access_can_be_spared(int home_fd);
/* Adds what runs the rest of argv as root of a user namespace. Gives the end of argv. */
char **root_access_add_namespace(char **argv);
/* Says what root is needed for, and the ways to go on. Gives -1. */
int root_access_explain(const char *sudo_command, bool emulate, struct error *err);
