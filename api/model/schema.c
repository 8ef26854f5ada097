#include "api/model/schema.h"

#include <pthread.h>
#include <regex.h>

#include "api/model/fault.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

static int check(json_t *schema, json_t *value, const char *name, struct error *err);

static bool has_type(const json_t *value, const json_t *type)
{
	static const char *const names[] = {
		[JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
		[JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
		[JSON_FALSE] = "boolean",   [JSON_NULL] = "null",
	};
	const char *wanted = json_string_value(type);

	for (size_t i = 0; i < json_array_size(type); i++)
		if (has_type(value, json_array_get(type, i)))
			return true;
	return wanted && (text_equal(wanted, names[json_typeof(value)]) ||
			  (text_equal(wanted, "number") && json_is_integer(value)));
}

static bool is_among(const json_t *value, const json_t *choices)
{
	for (size_t i = 0; i < json_array_size(choices); i++)
		if (json_equal(value, json_array_get(choices, i)))
			return true;
	return false;
}

static int refuse(const char *name, const char *wanted, const json_t *detail, struct error *err)
{
	autofree char *text = json_dumps(detail, JSON_ENCODE_ANY | JSON_COMPACT);

	return error_set(err, 0, "\"%s\" must %s %s", name, wanted, text);
}

/* what is like "a length of". */
static int check_range(json_t *schema, const char *low_key, const char *high_key, double amount,
		       const char *name, const char *what, struct error *err)
{
	json_t *low = json_object_get(schema, low_key), *high = json_object_get(schema, high_key);
	bool is_low = low && amount < json_number_value(low);

	if (!is_low && !(high && amount > json_number_value(high)))
		return 0;
	return error_set(err, 0, "\"%s\" must %s at %s %lld", name, what, is_low ? "least" : "most",
			 json_integer_value(is_low ? low : high));
}

static int refuse_by_rule(json_t *schema, const char *name, const char *keyword, struct error *err)
{
	const char *rule = text_field(schema, "x-rule");

	return *rule ? error_set(err, 0, "\"%s\" must %s", name, rule)
		     : refuse(name, "fit", json_object_get(schema, keyword), err);
}

/* Compiling one takes far longer than a match, so each is kept. */
static bool matches(const json_t *pattern, const char *text)
{
	static struct compiled {
		struct compiled *next;
		char *pattern;
		regex_t regex;
	} * all;
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct compiled *each;

	pthread_mutex_lock(&lock);
	for (each = all; each && !text_equal(each->pattern, json_string_value(pattern));)
		each = each->next;
	if (!each) {
		each = xcalloc(1, sizeof(*each));
		*each = (struct compiled){ all, .pattern = xstrdup(json_string_value(pattern)) };
		if (regcomp(&each->regex, each->pattern, REG_EXTENDED | REG_NOSUB) != 0)
			abort();
		all = each;
	}
	pthread_mutex_unlock(&lock);
	return regexec(&each->regex, text, 0, NULL, 0) == 0;
}

static int check_string(json_t *schema, const json_t *value, const char *name, struct error *err)
{
	json_t *pattern = json_object_get(schema, "pattern"),
	       *excluded = json_object_get(schema, "x-not");
	size_t bytes_max = number_field(schema, "x-maxBytes");
	const char *text = json_string_value(value);
	size_t characters = 0;

	if (strlen(text) != json_string_length(value))
		return error_set(err, 0, "\"%s\" must not hold a NUL", name);
	for (const char *at = text; *at; at++)
		characters += (*at & 0xc0) != 0x80;
	if (check_range(schema, "minLength", "maxLength", characters, name, "have a length of",
			err) < 0)
		return -1;
	if (bytes_max && json_string_length(value) > bytes_max)
		return error_set(err, 0, "\"%s\" must have at most %zu bytes", name, bytes_max);
	if ((pattern && !matches(pattern, text)) || (excluded && matches(excluded, text)))
		return refuse_by_rule(schema, name, "pattern", err);
	return 0;
}

static int check_array(json_t *schema, const json_t *array, const char *name, struct error *err)
{
	json_t *item;
	size_t i;

	if (check_range(schema, "minItems", "maxItems", json_array_size(array), name,
			"have a length of", err) < 0)
		return -1;
	json_array_foreach(array, i, item) {
		autofree char *item_name = xasprintf("%s[%zu]", name, i);

		if (check(json_object_get(schema, "items"), item, item_name, err) < 0)
			return -1;
	}
	return 0;
}

static int refuse_unknown(json_t *properties, const char *name, struct error *err)
{
	autobuffer struct buffer known = { 0 };
	const char *key;
	json_t *field;

	json_object_foreach(properties, key, field) {
		const char *place = text_field(field, "x-in");

		if (strcmp(place, "path") != 0 && strcmp(place, "header") != 0)
			buffer_printf(&known, "%s%s", known.len ? ", " : "", key);
	}
	return error_set(err, 0, "unknown field \"%s\"; the fields are: %s", name,
			 known.data ?: "none");
}

static int check_object(json_t *schema, json_t *object, const char *name, struct error *err)
{
	json_t *properties = json_object_get(schema, "properties"), *value;
	json_t *others = json_object_get(schema, "additionalProperties");
	const char *key, *dot = *name ? "." : "";
	size_t i;

	if (check_range(schema, "", "maxProperties", json_object_size(object), name,
			"have a size of", err) < 0)
		return -1;
	json_object_foreach(object, key, value) {
		/* What follows a '=' may be a secret that was put in the wrong place. */
		autofree char *field =
			xasprintf("%s%s%.*s", name, dot, (int)MIN(strcspn(key, "="), 100), key);
		autojson json_t *key_as_value = json_string_nocheck(key);
		json_t *own = json_object_get(properties, key);

		if (!own && json_is_false(others))
			return refuse_unknown(properties, field, err);
		if (check(json_object_get(schema, "propertyNames"), key_as_value, field, err) < 0 ||
		    (!json_is_null(value) && check(own ?: others, value, field, err) < 0))
			return -1;
	}
	json_array_foreach(json_object_get(schema, "required"), i, value)
		if (json_is_null(json_object_get(object, json_string_value(value)) ?: json_null()))
			return error_set(err, 0, "\"%s%s%s\" is required", name, dot,
					 json_string_value(value));
	return 0;
}

static int check_alternatives(json_t *schema, json_t *value, const char *name, struct error *err)
{
	const json_t *all = json_object_get(schema, "oneOf");
	unsigned fitting = 0;

	for (size_t i = 0; i < json_array_size(all); i++)
		fitting += check(json_array_get(all, i), value, name, err) == 0;
	return !all || fitting == 1 ? 0 : refuse_by_rule(schema, name, "oneOf", err);
}

/* With no schema, anything goes. */
static int check(json_t *schema, json_t *value, const char *name, struct error *err)
{
	json_t *type = json_object_get(schema, "type"), *choices = json_object_get(schema, "enum");
	json_t *only = json_object_get(schema, "const");

	if (!schema)
		return 0;
	if (type && !has_type(value, type))
		return refuse(*name ? name : "input", "be of the type", type, err);
	if (choices && !is_among(value, choices))
		return refuse(name, "be one of", choices, err);
	if (only && !json_equal(value, only))
		return refuse(name, "be", only, err);
	if (check_alternatives(schema, value, name, err) < 0)
		return -1;
	if (json_is_number(value))
		return check_range(schema, "minimum", "maximum", json_number_value(value), name,
				   "be", err);
	if (json_is_string(value))
		return check_string(schema, value, name, err);
	if (json_is_array(value))
		return check_array(schema, value, name, err);
	return json_is_object(value) ? check_object(schema, value, name, err) : 0;
}

int schema_check(json_t *schema, json_t *value, struct error *err)
{
	if (check(schema, value, "", err) == 0)
		return 0;
	err->code = FAULT_MALFORMED;
	return -1;
}
