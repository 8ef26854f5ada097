/*
 * What one version of an environment passes to a sandbox, which keeps a copy: an object with
 * "variables" and "secrets", of text by name, and "files", of base64 by path. "logins" has the
 * repositories that one of the files is made from.
 *
 * Of a secret that is bound to hosts it has no value. "placeholders" has what the guest gets in its
 * place, by the kind and the name of the secret, and "ports" has the ports of those hosts.
 */
#pragma once

#include "api/model/objects/rows.h"

/* Gives the spec this version of the environment, or with NULL none. */
void grant_assign(struct sandbox_spec *spec, const struct environment_row *environment);
/* Whether one has a secret that the other lacks, or has with another value. Either may be NULL. */
bool grant_loses_secrets(json_t *before, json_t *after);
/*
 * Those of its placeholders for which the content, which may be a later one, has a bound secret.
 * Each has a "name", its "placeholder", the "value" and the "binding".
 */
json_t *grant_bound_secrets(json_t *grant, const json_t *content);
/* Adds an object of strings as ENV fields. */
void grant_put_env(struct buffer *fields, json_t *env);
/* As fields of a start message. */
void grant_put(struct buffer *fields, json_t *grant);
