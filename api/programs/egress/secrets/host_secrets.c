#include "api/programs/egress/secrets/host_secrets.h"

#include "api/model/json_values.h"
#include "api/model/secrets/binding.h"

#define BASIC "Basic "
/* Of one request, so that its head cannot grow without end. */
#define REPLACEMENTS_MAX 16

static void renew_needles(struct host_secrets *secrets)
{
	json_t *secret;
	size_t i;

	needles_release(secrets->needles);
	secrets->needles = json_array_size(secrets->all) ? needles_new() : NULL;
	json_array_foreach(secrets->all, i, secret)
		needles_add_secret(secrets->needles, text_field(secret, "value"),
				   text_field(secret, "placeholder"));
	if (secrets->needles && secrets->login)
		needles_add_exactly(secrets->needles, secrets->login, secrets->shown_login);
}

void host_secrets_choose(struct host_secrets *secrets, const json_t *all, const char *host,
			 uint16_t port)
{
	json_t *chosen = json_array(), *secret;
	size_t i;

	json_array_foreach(all, i, secret)
		if (binding_has_host(given(secret, "binding"), host, port))
			json_array_append(chosen, secret);

	bool is_same = json_equal(chosen, secrets->all);

	json_decref(secrets->all);
	secrets->all = chosen;
	if (!is_same)
		renew_needles(secrets);
}

void host_secrets_free(struct host_secrets *secrets)
{
	json_decref(secrets->all);
	needles_release(secrets->needles);
	free(secrets->login);
	free(secrets->shown_login);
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
		if (strstr(text, text_field(secret, "placeholder")) &&
		    binding_has_header(given(secret, "binding"), header))
			text = replace(text, secret, used);
	return text;
}

/* An echo of the whole login then comes back just as the guest has sent it. */
static void remember_login(struct host_secrets *secrets, const char *login, const char *shown)
{
	if (secrets->login && text_equal(secrets->login, login))
		return;
	free(secrets->login);
	free(secrets->shown_login);
	secrets->login = xstrdup(login);
	secrets->shown_login = xstrdup(shown);
	renew_needles(secrets);
}

static void put_in_login(struct host_secrets *secrets, struct header *header, json_t *used)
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
	remember_login(secrets, login.data, shown);
	free(header->value);
	header->value = xasprintf(BASIC "%s", login.data);
}

void host_secrets_put_in(struct host_secrets *secrets, struct header_list *headers, json_t *used)
{
	for_each_header(header, headers) {
		size_t used_before = json_array_size(used);

		if (strncasecmp(header->value, BASIC, strlen(BASIC)) == 0)
			put_in_login(secrets, header, used);
		if (json_array_size(used) == used_before)
			header->value = replace_each(secrets, header->name, header->value, used);
		header->is_sensitive = json_array_size(used) != used_before;
	}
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
