/*
 * Takes secrets out of what a server sends, in the forms in which servers repeat them.
 *
 * A guest may be able to make a server send bytes of its choice. So neither the time that a search
 * takes nor what is held back between two pieces depends on how near those come to a secret.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

#define NEEDLE_LEN_MIN 8

/* They are shared, and nobody adds to them after the first search. */
struct needles;

struct needles *needles_new(void);
struct needles *needles_keep(struct needles *needles);
/* Which may be NULL. */
void needles_release(struct needles *needles);
/* The value as it is, in base64, in JSON and in a URL. */
void needles_add_secret(struct needles *needles, const char *value, const char *placeholder);
/* Whether every form is as long as what takes its place. */
bool needles_keep_length(const struct needles *needles);

/* One stream that is searched. All zeroes searches for nothing. */
struct redaction {
	struct needles *needles;
	bool keeps_length; /* a placeholder is cut or padded to that end */
	struct buffer held;
};

/* Appends all that can be let go, which with is_last is everything. False if it is too much work.
 */
bool redaction_feed(struct redaction *redaction, const char *data, size_t len, bool is_last,
		    struct buffer *out);
/* Replaces *text, if it has a secret. */
bool needles_redact_text(struct needles *needles, char **text);
