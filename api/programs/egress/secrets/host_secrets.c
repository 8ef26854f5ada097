#include "api/programs/egress/secrets/host_secrets.h"

#include "api/model/json_values.h"
#include "api/model/network/binding.h"

#define BASIC "Basic "
/* Of one request, so that its head cannot grow without end. */
#define REPLACEMENTS_MAX 16

/* More than an environment has, but for one host in many spellings. */
#define SECRETS_MAX 128

static void hide(struct needles *needles, const char *text)
{
	autofree char *stars = xstrdup(text);

	needles_add_secret(needles, text, memset(stars, '*', strlen(text)));
}

static void renew_needles(struct host_secrets *secrets, const char *hidden)
{
	json_t *secret;
	size_t i;

	needles_release(secrets->needles);
	secrets->needles = json_array_size(secrets->all) || hidden ? needles_new() : NULL;
	json_array_foreach(secrets->all, i, secret) {
		if (!given(secret, "header"))
			needles_add_secret(secrets->needles, text_field(secret, "value"),
					   text_field(secret, "placeholder"));
		for_each_text(text, given(secret, "hidden"))
			hide(secrets->needles, text);
	}
	if (hidden)
		hide(secrets->needles, hidden);
}

void host_secrets_choose(struct host_secrets *secrets, const json_t *all, const char *host,
			 uint16_t port, const char *hidden)
{
	json_t *chosen = json_array(), *secret;
	size_t i;

	json_array_foreach(all, i, secret)
		if (json_array_size(chosen) < SECRETS_MAX &&
		    binding_has_host(given(secret, "binding"), host, port))
			json_array_append(chosen, secret);

	bool is_same = json_equal(chosen, secrets->all);

	json_decref(secrets->all);
	secrets->all = chosen;
	if (!is_same)
		renew_needles(secrets, hidden);
}

void host_secrets_free(struct host_secrets *secrets)
{
	json_decref(secrets->all);
	needles_release(secrets->needles);
	*secrets = (struct host_secrets){ 0 };
}

/* Only its first place. Takes text over, and gives the result. */
static char *replace(char *text, json_t *secret, json_t *used)
{
	const char *placeholder = text_field(secret, "placeholder"),
		   *at = strstr(text, placeholder);

	if (!at || json_array_size(used) == REPLACEMENTS_MAX)
		return text;

	char *replaced = xasprintf("%.*s%s%s", (int)(at - text), text, text_field(secret, "value"),
				   at + strlen(placeholder));

	json_array_append(used, secret);
	free(text);
	return replaced;
}

static char *replace_each(const struct host_secrets *secrets, const char *header, char *text,
			  json_t *used)
{
	json_t *secret;
	size_t i;

	json_array_foreach(secrets->all, i, secret)
		if (!given(secret, "header") && strstr(text, text_field(secret, "placeholder")) &&
		    binding_has_header(given(secret, "binding"), header))
			text = replace(text, secret, used);
	return text;
}

static void put_in_login(const struct host_secrets *secrets, struct header *header, json_t *used)
{
	const char *shown = header->value + strlen(BASIC);
	autobuffer struct buffer pair = { 0 }, login = { 0 };
	size_t used_before = json_array_size(used);

	shown += strspn(shown, " ");
	if (!base64_decode(&pair, shown, strlen(shown)) || pair.len != strlen(buffer_text(&pair)))
		return;

	autofree char *real =
		replace_each(secrets, header->name, xstrdup(buffer_text(&pair)), used);

	if (json_array_size(used) == used_before)
		return;
	base64_encode(&login, real, strlen(real));
	free(header->value);
	header->value = xasprintf(BASIC "%s", login.data);
}

static void set_headers(const struct host_secrets *secrets, struct header_list *headers,
			json_t *used)
{
	json_t *secret;
	size_t i;

	json_array_foreach(secrets->all, i, secret) {
		const char *name = given_text(secret, "header");

		if (!name)
			continue;
		headers_set(headers, name, text_field(secret, "value"));
		for_each_header(header, headers)
			header->is_sensitive |= header_is(header, name);
		json_array_append(used, secret);
	}
}

void host_secrets_put_in(const struct host_secrets *secrets, struct header_list *headers,
			 json_t *used)
{
	for_each_header(header, headers) {
		size_t used_before = json_array_size(used);

		if (strncasecmp(header->value, BASIC, strlen(BASIC)) == 0)
			put_in_login(secrets, header, used);
		if (json_array_size(used) == used_before)
			header->value = replace_each(secrets, header->name, header->value, used);
		header->is_sensitive = json_array_size(used) != used_before;
	}
	set_headers(secrets, headers, used);
}

bool host_secrets_include(const struct host_secrets *secrets, const json_t *used)
{
	json_t *wanted, *secret;
	size_t i, at;

	json_array_foreach(used, i, wanted) {
		bool is_there = false;

		json_array_foreach(secrets->all, at, secret)
			is_there |= json_equal(given(secret, "placeholder"),
					       given(wanted, "placeholder"));
		if (!is_there)
			return false;
	}
	return true;
}
