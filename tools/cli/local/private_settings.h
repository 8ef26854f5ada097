/* Settings that hold a password. They reach the daemon by private files, and by no command line. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/fields.h"

/* Moves them out of settings. Gives what their files held before, for private_settings_put_back. */
json_t *private_settings_store(int home_fd, json_t *settings, struct error *err);
void private_settings_put_back(int home_fd, json_t *before);
