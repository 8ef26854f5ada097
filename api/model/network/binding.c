#include "api/model/network/binding.h"

#include "api/model/json_values.h"
#include "lib/base/random.h"

#define PLACEHOLDER_WORD "placeholder"
#define RANDOM_DIGITS_MIN 9

/* docs/guides/bound-secrets.md lists them too. */
static const char *const usual_headers[] = {
	"authorization",	"api-key",	 "apikey",	   "x-api-key",
	"x-api-token",		"x-auth-token",	 "x-access-token", "x-goog-api-key",
	"x-subscription-token", "x-vault-token", "private-token",  "ocp-apim-subscription-key",
};

/* These say where a request goes, or how it is framed. */
static const char *const own_headers[] = { "host", "content-length", "transfer-encoding",
					   "te",   "connection",     "upgrade" };

static bool is_among(const char *name, const char *const *names, size_t count)
{
	while (count--)
		if (strcasecmp(name, names[count]) == 0)
			return true;
	return false;
}

static bool read_host(const char *text, struct place *place)
{
	struct error ignored;

	if (place_parse(text, strlen(text), place, &ignored) < 0 || place->port != place->last_port)
		return false;
	return *place->name || place->range.bits == 8 * cidr_byte_count(&place->range);
}

static json_t *read_hosts(const json_t *listed, const char **problem)
{
	autojson json_t *hosts = json_array();
	struct place place;

	for_each_text(text, listed) {
		autofree char *copy = xstrdup(text);

		*problem = "must be bound to hosts like api.example.com, *.example.com or "
			   "git.example.com:8443, with no scheme or path";
		if (!read_host(text_trimmed(copy), &place))
			return NULL;
		*problem = "cannot be bound to port 80, since it is sent only over TLS";
		if (place.port == PORT_HTTP)
			return NULL;
		json_array_append_new(hosts, json_string(place_text(&place)));
	}
	*problem = "needs the hosts that it is for, in \"onlyTo\"";
	return json_array_size(hosts) ? json_incref(hosts) : NULL;
}

static json_t *read_headers(const json_t *listed, const char **problem)
{
	autojson json_t *headers = json_array();

	*problem = "must have headers with names like X-Api-Key, and not one that routes or frames "
		   "a request";
	for_each_text(text, listed) {
		autofree char *copy = xstrdup(text);
		const char *name = text_lowered(text_trimmed(copy));

		if (!text_is_name(name, 64, "-_.") ||
		    is_among(name, own_headers, ARRAY_SIZE(own_headers)))
			return NULL;
		json_array_append_new(headers, json_string(name));
	}
	return json_incref(headers);
}

/* NULL if it has none. */
static const char *problem_of(const char *value, const char *prefix)
{
	size_t len = strlen(value);

	if (len < BOUND_VALUE_MIN || len > BOUND_VALUE_MAX)
		return "must have 8 to 8,192 bytes to be bound to a host, so that it can be told "
		       "apart in answers; give another value, or leave it in the guest";
	for (size_t i = 0; i < len; i++)
		if ((uint8_t)value[i] < ' ' || value[i] == 0x7f ||
		    (value[i] == ' ' && (!i || i == len - 1)))
			return "has a line end, a control character or a space at one end, and so "
			       "cannot be sent in a header; remove that";
	if (prefix && *prefix &&
	    (!text_after(value, prefix) || !text_is_name(prefix, len / 2, "-_.")))
		return "must start with its \"keepPrefix\", which is at most half of it, in "
		       "letters, "
		       "digits and \"-_.\"";
	return NULL;
}

json_t *binding_read(const json_t *input, const json_t *before, const char *value,
		     const char **problem)
{
	const char *prefix = given_text(input, "keepPrefix");
	autojson json_t *hosts =
		read_hosts(given(input, "onlyTo") ?: given(before, "hosts"), problem);
	autojson json_t *headers =
		hosts ? read_headers(given(input, "headers") ?: given(before, "headers"), problem)
		      : NULL;

	if (!headers || (*problem = problem_of(value, prefix)))
		return NULL;
	return json_pack("{sO sO ss}", "hosts", hosts, "headers", headers, "prefix",
			 prefix ?: text_field(before, "prefix"));
}

/* With the value's length, an answer that repeats the value keeps its own. */
json_t *binding_make_placeholder(const json_t *binding, const char *value)
{
	const char *prefix = text_field(binding, "prefix");
	size_t fixed = strlen(prefix) + strlen(PLACEHOLDER_WORD);
	size_t count = MAX(strlen(value), fixed + RANDOM_DIGITS_MIN) - fixed;
	autofree char *digits = xcalloc(count + 1, 1);

	random_hex(digits, count);
	return json_sprintf("%s" PLACEHOLDER_WORD "%s", prefix, digits);
}

static uint16_t port_of(const struct place *place)
{
	return place->port ?: PORT_HTTPS;
}

void binding_add_ports(const json_t *binding, json_t *ports)
{
	struct place place;

	for_each_text(text, given(binding, "hosts")) {
		size_t at = 0;

		if (!read_host(text, &place))
			continue;
		while (at < json_array_size(ports) &&
		       json_integer_value(json_array_get(ports, at)) != port_of(&place))
			at++;
		if (at == json_array_size(ports))
			json_array_append_new(ports, json_integer(port_of(&place)));
	}
}

bool binding_has_host(const json_t *binding, const char *host, uint16_t port)
{
	struct place place;

	for_each_text(text, given(binding, "hosts"))
		if (read_host(text, &place) && port_of(&place) == port &&
		    (!host || (*place.name ? place_has_name(&place, host)
					   : text_equal(cidr_text(&place.range), host))))
			return true;
	return false;
}

bool binding_has_port(const json_t *binding, uint16_t port)
{
	return binding_has_host(binding, NULL, port);
}

bool binding_has_header(const json_t *binding, const char *name)
{
	const json_t *headers = given(binding, "headers");

	for_each_text(header, headers)
		if (strcasecmp(header, name) == 0)
			return true;
	return !json_array_size(headers) &&
	       is_among(name, usual_headers, ARRAY_SIZE(usual_headers));
}
