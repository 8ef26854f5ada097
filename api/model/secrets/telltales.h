/* Turns secrets into what a share is searched for. docs/guides/sharing.md has the rules. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/proto/telltale.h"

struct telltales {
	uint8_t salt[TELLTALE_SALT_SIZE];
	struct buffer all; /* of struct telltale; at most one more than TELLTALES_MAX */
	json_t *labels;	   /* what to call each secret in a refusal */
};

void telltales_init(struct telltales *telltales);
void telltales_free(struct telltales *telltales);
/* The secret, its usual encodings, and those of its parts that are secrets by themselves. */
void telltales_add(struct telltales *telltales, const char *label, const char *secret, size_t len);

/* Environments take every variable for a secret, so settings such as DEBUG=true are among them. */
bool telltales_suit_secret(const char *name, const char *value);
/* For a sandbox's own variable, of which nobody has said whether it is a secret. */
bool telltales_suit_variable(const char *name, const char *value);
