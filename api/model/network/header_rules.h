/*
 * Headers that the proxy sets in a sandbox's requests, as E2B's programs ask for. The rules are an
 * object with the "ports" that they concern, and "hosts", which maps a host to its headers' values.
 * A value may name a secret, as ${e2b.secrets.NAME}: a variable of the environment below.
 */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

#define RULES_ENVIRONMENT "e2b-secrets"
#define RULES_SECRET_START "${e2b.secrets."

/* Replaces them by the input's "headerRules", which is like "hosts", if it has that. */
int header_rules_read(const json_t *input, json_t **rules, struct error *err);
/*
 * Adds them to a list as from grant_bound_secrets, each with its "header", and the texts that are
 * "hidden" in answers. One whose secret the environment's content lacks is left out.
 */
void header_rules_resolve(const json_t *rules, const json_t *content, json_t *secrets);
