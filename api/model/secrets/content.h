/*
 * What an environment holds: an object with these four, each of which maps names to values.
 *
 *   variables     {"value": text, "secret": boolean}
 *   files         base64, by path
 *   repositories  {"username": text, "password": text}, by host
 *   sshKeys       text, by file name
 *
 * A variable or a repository that is kept out of guests also has "bound", as in binding.h.
 */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

json_t *content_new(void);
/* Lays those of the four fields that are there over it, where null removes. No error quotes a
 * value. */
int content_change(const json_t *input, json_t *content, struct error *err);
/* The names alone, as the API shows them. */
json_t *content_to_json(json_t *content);
