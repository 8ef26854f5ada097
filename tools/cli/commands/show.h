/* Printing an answer, for people or as JSON. Each takes it over, and gives -1 for NULL. */
#pragma once

#include "tools/cli/options/args.h"

struct column {
	const char *heading, *field;
};

/* columns ends with an empty one. */
int show_table(const struct args *args, json_t *rows, const struct column *columns);
int show_fields(const struct args *args, json_t *object);
/* As JSON, even without --json. */
int show_json(const struct args *args, json_t *object);
/* For people, only this field; or with NULL nothing. */
int show_field(const struct args *args, json_t *object, const char *field);

/* For what a script may do unasked: whether there is a person to ask. */
bool can_ask(const struct args *args);
/* Unless --yes was given: asks, and wants the word typed back. */
int confirm(const struct args *args, const char *warning, const char *word, struct error *err);
