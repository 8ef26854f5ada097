/*
 * Strict reading of JSON objects. Ask for each field by name, then call fields_finish: it reports
 * the first mistake, or a field that nobody asked for. null counts as absent.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/error.h"

#define autojson __attribute__((cleanup(json_decrefp)))
#define FIELDS_MAX 40

struct fields {
	json_t *object;
	struct error *err;
	bool failed;
	unsigned known_count;
	const char *known[FIELDS_MAX];
};

/* One object, with no key twice. */
json_t *fields_parse(const char *text, size_t len, struct error *err);
/* A JSON string from bytes that may not be valid UTF-8. */
json_t *json_from_bytes(const void *data, size_t len);
json_t *json_from_text(const char *text);
/* Any value. Its strings may hold NULs, and with a huge integer all become reals. problem may be
 * NULL. */
json_t *json_from_any(const char *text, size_t len, json_error_t *problem);
/* NULL for what is no string, or holds a NUL. */
const char *json_exact_text(const json_t *value);
struct json_extent {
	size_t values, text_bytes;
};

/* Adds a value and all that is in it, but stops once there are more values than values_max. */
void json_measure(json_t *value, struct json_extent *extent, size_t values_max);
/* A new object with these fields. names ends with NULL. */
json_t *json_pick(const json_t *object, const char *const names[]);

/* For JSON that has been checked already: a string field or "", and an integer field or 0. */
const char *text_field(const json_t *object, const char *name);
long long number_field(const json_t *object, const char *name);

struct fields fields_begin(json_t *object, struct error *err);
int fields_finish(struct fields *f);

void fields_require(struct fields *f, const char *name);
void fields_fail(struct fields *f, const char *name, const char *format, ...) printf_like(3, 4);
/* For a field that this program knows of and does not offer. */
void fields_refuse(struct fields *f, const char *name, const char *reason);

/* These give NULL, or the fallback, for a field that is absent or wrong. */
json_t *fields_object(struct fields *f, const char *name);
json_t *fields_array(struct fields *f, const char *name, size_t max_len);
const char *fields_string(struct fields *f, const char *name, size_t max_len);
bool fields_bool(struct fields *f, const char *name, bool fallback);
uint64_t fields_number(struct fields *f, const char *name, uint64_t min, uint64_t max,
		       uint64_t fallback);
/* The value's index in choices, a list that ends with NULL. The fallback is 0. */
unsigned fields_choice(struct fields *f, const char *name, const char *const choices[]);
