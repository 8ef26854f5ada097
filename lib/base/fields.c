#include "lib/base/fields.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>

#include "lib/base/text.h"

json_t *fields_parse(const char *text, size_t len, struct error *err)
{
	json_error_t problem;
	json_t *value = json_loadb(text, len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);

	if (json_is_object(value))
		return value;
	if (value) {
		json_decref(value);
		error_set(err, 0, "expected a JSON object");
		return NULL;
	}

	/* The parser goes on to quote the input, which may be a secret. */
	char *quote = strstr(problem.text, " near '");

	if (quote)
		*quote = '\0';
	error_set(err, 0, "malformed JSON at line %d, column %d: %s", problem.line, problem.column,
		  problem.text);
	return NULL;
}

json_t *json_from_bytes(const void *data, size_t len)
{
	autobuffer struct buffer valid = { 0 };

	text_append_utf8(&valid, data, len);
	return json_stringn_nocheck(buffer_text(&valid), valid.len);
}

json_t *json_from_text(const char *text)
{
	return text ? json_from_bytes(text, strlen(text)) : json_null();
}

const char *text_field(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name)) ?: "";
}

long long number_field(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

const char *json_exact_text(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

json_t *json_from_any(const char *text, size_t len, json_error_t *problem)
{
	const size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL;

	/* The parser overlooks one that follows a number. */
	if (memchr(text, '\0', len)) {
		if (problem)
			*problem = (json_error_t){ .text = "a NUL byte that is not escaped" };
		return NULL;
	}
	return json_loadb(text, len, flags, NULL)
		       ?: json_loadb(text, len, flags | JSON_DECODE_INT_AS_REAL, problem);
}

void json_measure(json_t *value, struct json_extent *extent, size_t values_max)
{
	extent->values++;
	extent->text_bytes += json_string_length(value);
	for (size_t i = 0; i < json_array_size(value) && extent->values <= values_max; i++)
		json_measure(json_array_get(value, i), extent, values_max);
	for (void *at = json_object_iter(value); at && extent->values <= values_max;
	     at = json_object_iter_next(value, at)) {
		extent->text_bytes += json_object_iter_key_len(at);
		json_measure(json_object_iter_value(at), extent, values_max);
	}
}

json_t *json_pick(const json_t *object, const char *const names[])
{
	json_t *picked = json_object();

	for (; *names; names++)
		json_object_set(picked, *names, json_object_get(object, *names));
	return picked;
}

struct fields fields_begin(json_t *object, struct error *err)
{
	struct fields f = { .object = object, .err = err, .failed = !json_is_object(object) };

	if (f.failed)
		error_set(err, 0, "expected a JSON object");
	return f;
}

static bool is_known(const struct fields *f, const char *name)
{
	for (unsigned i = 0; i < f->known_count; i++)
		if (text_equal(f->known[i], name))
			return true;
	return false;
}

int fields_finish(struct fields *f)
{
	const char *name;
	json_t *value;

	/* Ahead of other mistakes, because a misspelt field also shows as a missing one. */
	json_object_foreach(f->object, name, value) {
		if (is_known(f, name))
			continue;
		autobuffer struct buffer known = { 0 };

		for (unsigned i = 0; i < f->known_count; i++)
			buffer_printf(&known, "%s%s", i ? ", " : "", f->known[i]);
		return error_set(f->err, 0, "unknown field \"%.64s\"; the fields are: %s", name,
				 buffer_text(&known));
	}
	return f->failed ? -1 : 0;
}

void fields_fail(struct fields *f, const char *name, const char *format, ...)
{
	char problem[512];
	va_list args;

	if (f->failed)
		return;
	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	error_set(f->err, 0, "\"%s\" %s", name, problem);
	f->failed = true;
}

static json_t *fields_any(struct fields *f, const char *name)
{
	json_t *value = json_object_get(f->object, name);

	if (!is_known(f, name)) {
		assert(f->known_count < FIELDS_MAX);
		f->known[f->known_count++] = name;
	}
	return json_is_null(value) ? NULL : value;
}

void fields_require(struct fields *f, const char *name)
{
	if (!fields_any(f, name))
		fields_fail(f, name, "is required");
}

void fields_refuse(struct fields *f, const char *name, const char *reason)
{
	json_t *value = fields_any(f, name);

	if (value && !json_is_false(value))
		fields_fail(f, name, "is not supported: %s", reason);
}

json_t *fields_object(struct fields *f, const char *name)
{
	json_t *value = fields_any(f, name);

	if (!value || json_is_object(value))
		return value;
	fields_fail(f, name, "must be an object");
	return NULL;
}

json_t *fields_array(struct fields *f, const char *name, size_t max_len)
{
	json_t *value = fields_any(f, name);

	if (!value || (json_is_array(value) && json_array_size(value) <= max_len))
		return value;
	fields_fail(f, name, "must be an array of at most %zu items", max_len);
	return NULL;
}

const char *fields_string(struct fields *f, const char *name, size_t max_len)
{
	json_t *value = fields_any(f, name);

	if (!value || (json_is_string(value) && json_string_length(value) <= max_len))
		return json_string_value(value);
	fields_fail(f, name, "must be a string of at most %zu bytes", max_len);
	return NULL;
}

bool fields_bool(struct fields *f, const char *name, bool fallback)
{
	json_t *value = fields_any(f, name);

	if (json_is_boolean(value))
		return json_is_true(value);
	if (value)
		fields_fail(f, name, "must be true or false");
	return fallback;
}

uint64_t fields_number(struct fields *f, const char *name, uint64_t min, uint64_t max,
		       uint64_t fallback)
{
	json_t *value = fields_any(f, name);
	json_int_t number = json_integer_value(value);

	if (json_is_integer(value) && number >= 0 && (uint64_t)number >= min &&
	    (uint64_t)number <= max)
		return number;
	if (value)
		fields_fail(f, name, "must be a whole number from %" PRIu64 " to %" PRIu64, min,
			    max);
	return fallback;
}

unsigned fields_choice(struct fields *f, const char *name, const char *const choices[])
{
	autobuffer struct buffer allowed = { 0 };
	json_t *value = fields_any(f, name);

	if (!value)
		return 0;
	for (unsigned i = 0; choices[i]; i++) {
		if (json_is_string(value) && text_equal(json_string_value(value), choices[i]))
			return i;
		buffer_printf(&allowed, "%s\"%s\"", i ? " or " : "", choices[i]);
	}
	fields_fail(f, name, "must be %s", buffer_text(&allowed));
	return 0;
}
