#include "api/model/secrets/account_secrets.h"

#include "api/model/fault.h"
#include "api/model/seal.h"

/* environment is the name of the one that it is from, or empty if that is not to be told. */
static void add(struct telltales *telltales, const char *environment, const char *what,
		const char *secret, size_t len)
{
	autofree char *label = *environment
				       ? xasprintf("%s of the environment %s", what, environment)
				       : xstrdup("a secret of the account");

	telltales_add(telltales, label, secret, len);
}

static void add_variable(struct telltales *telltales, const char *environment, const char *name,
			 const char *value)
{
	if (telltales_suit_secret(name, value))
		add(telltales, environment, name, value, strlen(value));
}

static void add_files_and_logins(struct telltales *telltales, const char *environment,
				 json_t *files, json_t *logins)
{
	const char *name;
	json_t *entry;

	json_object_foreach(files, name, entry) {
		autobuffer struct buffer bytes = { 0 };

		base64_decode(&bytes, json_string_value(entry), json_string_length(entry));
		add(telltales, environment, name, bytes.data, bytes.len);
	}
	json_object_foreach(logins, name, entry) {
		autofree char *what = xasprintf("the password for %s", name);
		const char *password = text_field(entry, "password");

		add(telltales, environment, what, password, strlen(password));
	}
}

static void add_environment(struct telltales *telltales, const char *environment, json_t *content)
{
	const char *name;
	json_t *entry;

	json_object_foreach(json_object_get(content, "variables"), name, entry)
		if (!json_is_false(json_object_get(entry, "secret")))
			add_variable(telltales, environment, name, text_field(entry, "value"));
	json_object_foreach(json_object_get(content, "sshKeys"), name, entry)
		add(telltales, environment, name, json_string_value(entry),
		    json_string_length(entry));
	add_files_and_logins(telltales, environment, json_object_get(content, "files"),
			     json_object_get(content, "repositories"));
}

/* A value that the environment still has is added already, or is known to be no secret. */
static void add_snapshot(struct telltales *telltales, const struct sandbox_spec *spec,
			 json_t *latest)
{
	const struct environment_use *use = &spec->environment;
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(use->grant, "secrets"), name, value)
		if (!json_equal(value, json_object_get(json_object_get(latest, name), "value")))
			add_variable(telltales, use->name, name, json_string_value(value));
	add_files_and_logins(telltales, use->name, json_object_get(use->grant, "files"),
			     json_object_get(use->grant, "logins"));
	json_object_foreach(spec->env, name, value) {
		autofree char *label = xasprintf("the sandbox's variable %.255s", name);

		if (telltales_suit_variable(name, json_string_value(value)))
			telltales_add(telltales, label, json_string_value(value),
				      json_string_length(value));
	}
}

int account_secrets_to_telltales(json_t *sealed, const struct sandbox_spec *spec,
				 struct telltales *telltales, struct error *err)
{
	autojson json_t *latest_variables = NULL;
	json_t *entry;
	size_t i;

	json_array_foreach(sealed, i, entry) {
		const char *id = text_field(entry, "id");
		autobuffer struct buffer bytes = { 0 };

		if (!unseal_bytes(text_field(entry, "sealed"), &bytes))
			return error_set(err, 0, "one of the account's secrets is damaged");
		if (!*id) {
			telltales_add(telltales, "a webhook's secret", bytes.data, bytes.len);
			continue;
		}

		autojson json_t *content = json_from_any(buffer_text(&bytes), bytes.len, NULL);

		add_environment(telltales, text_field(entry, "name"), content);
		if (text_equal(id, spec->environment.id))
			latest_variables = json_incref(json_object_get(content, "variables"));
	}
	add_snapshot(telltales, spec, latest_variables);
	if (telltales->all.len / sizeof(struct telltale) <= TELLTALES_MAX)
		return 0;
	return fault_set(err, FAULT_CONFLICT,
			 "the account's secrets have more than the %d parts that can be searched "
			 "for; remove large files from its environments",
			 TELLTALES_MAX);
}
