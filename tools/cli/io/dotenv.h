/* .env files, as docs/guides/secrets.md describes them. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* Gives an object of strings, or NULL. An error names the line, and never quotes a value. */
json_t *dotenv_parse(const char *data, size_t len, struct error *err);
/* The same, but as for Docker a name alone passes the value that it has here, if it has one. */
json_t *dotenv_parse_passing(const char *data, size_t len, struct error *err);
