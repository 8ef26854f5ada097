/* Paths that start with ~ or ~USER. */
#pragma once

#include "guest-agent/base/account.h"
#include "lib/proto/wire.h"

/* A copy of the sandbox's $HOME, or NULL if each user has their own. */
char *home_path_variable(const struct wire_frame *defaults);
/* Whether it names a home and nothing in it, as "~" and "~user/" do. */
bool home_path_is_bare(const char *path);

/* The rest is only for PID 1's children, as accounts are. */

/* A copy with the home in place, as a shell has it; or NULL if there is no such user. */
char *home_path_expand(const char *path, const char *own_home, struct error *err);
/* Enters the sandbox's working directory, or else the account's home. As chdir. */
int home_path_enter_default(const struct account *account, const struct wire_frame *defaults);
