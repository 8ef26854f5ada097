/* The logins that "docker login" has stored. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* Adds "username" and "password" to a pull's request, if there are some for its "reference". */
int docker_login_add(json_t *request, struct error *err);
