#include "api/model/network/header_rules.h"

#include "api/model/fault.h"
#include "api/model/json_values.h"
#include "api/model/network/binding.h"

#define HEADERS_MAX 100

static json_t *bind(const char *host, const char *header, const char **problem)
{
	autojson json_t *wish = json_pack("{s[s] s[s]}", "onlyTo", host, "headers", header);

	return binding_read(wish, NULL, "any value", problem);
}

static bool can_be_sent(const char *value)
{
	for (const char *at = value; *at; at++)
		if ((uint8_t)*at < ' ' || *at == 0x7f)
			return false;
	return strlen(value) <= BOUND_VALUE_MAX;
}

int header_rules_read(const json_t *input, json_t **rules, struct error *err)
{
	json_t *hosts = given(input, "headerRules"), *headers, *value;
	const char *host, *header, *problem;
	unsigned count = 0;

	if (!hosts)
		return 0;
	json_object_foreach(hosts, host, headers) {
		json_object_foreach(headers, header, value) {
			autojson json_t *binding = bind(host, header, &problem);

			if (!binding)
				return fault_in(err, "rules", "%s", problem);
			if (!binding_has_port(binding, PORT_HTTPS))
				return fault_in(err, "rules",
						"must name hosts with no port, which is 443");
			if (!can_be_sent(json_string_value(value)) || ++count > HEADERS_MAX)
				return fault_in(err, "rules",
						"must have at most %d headers, each of up to 8 KiB "
						"and with no control character",
						HEADERS_MAX);
		}
	}
	json_decref(*rules);
	*rules = count ? json_pack("{sO s[i]}", "hosts", hosts, "ports", PORT_HTTPS) : NULL;
	return 0;
}

/* A short one would be found all over an answer. */
static void hide(json_t *hidden, const char *text)
{
	if (strlen(text) >= BOUND_VALUE_MIN)
		json_array_append_new(hidden, json_string(text));
}

/* A value that names no secret may be one itself, as in "Bearer KEY". */
static bool fill(const char *text, const json_t *variables, struct buffer *value, json_t *hidden)
{
	const char *start, *end;

	if (!strstr(text, RULES_SECRET_START))
		hide(hidden, strrchr(text, ' ') ? strrchr(text, ' ') + 1 : text);
	for (; (start = strstr(text, RULES_SECRET_START)) && (end = strchr(start, '}'));
	     text = end + 1) {
		const char *name = start + strlen(RULES_SECRET_START);
		const char *secret =
			given_text(json_object_getn(variables, name, end - name), "value");

		if (!secret || value->len > BOUND_VALUE_MAX)
			return false;
		buffer_printf(value, "%.*s%s", (int)(start - text), text, secret);
		hide(hidden, secret);
	}
	buffer_printf(value, "%s", text);
	return can_be_sent(buffer_text(value));
}

void header_rules_resolve(const json_t *rules, const json_t *content, json_t *secrets)
{
	const char *host, *header, *problem;
	json_t *headers, *text;

	json_object_foreach(given(rules, "hosts"), host, headers) {
		json_object_foreach(headers, header, text) {
			autofree char *name = text_lowered(xstrdup(header));
			autobuffer struct buffer value = { 0 };
			autojson json_t *hidden = json_array();

			if (fill(json_string_value(text), given(content, "variables"), &value,
				 hidden))
				json_array_append_new(
					secrets,
					json_pack("{ss ss ss ss sO so}", "name", text_trimmed(name),
						  "header", text_trimmed(name), "placeholder",
						  header, "value", buffer_text(&value), "hidden",
						  hidden, "binding", bind(host, header, &problem)));
		}
	}
}
