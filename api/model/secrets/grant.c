#include "api/model/secrets/grant.h"

#include "api/model/network/binding.h"
#include "lib/proto/url.h"

#define GIT_CREDENTIALS "/run/sandboxer/git-credentials"
/* It only answers, so that git never rewrites the file. */
#define GIT_HELPER \
	"!f() { test $1 != get || git credential-store --file=" GIT_CREDENTIALS " get; }; f"

static const char *value_of(const json_t *entry)
{
	return given_text(entry, "value") ?: text_field(entry, "password");
}

/* One that processes have read already stays, so that they go on working after an upgrade. */
static json_t *add_placeholder(json_t *grant, const json_t *former, const char *kind,
			       const char *name, const json_t *entry)
{
	const json_t *binding = given(entry, "bound");
	json_t *kept = given(given(given(former, "placeholders"), kind), name);
	json_t *placeholder =
		kept && text_after(json_string_value(kept), text_field(binding, "prefix"))
			? json_incref(kept)
			: binding_make_placeholder(binding, value_of(entry));

	json_object_set_new(given(given(grant, "placeholders"), kind), name, placeholder);
	binding_add_ports(binding, given(grant, "ports"));
	return placeholder;
}

static void append_escaped(struct buffer *url, const json_t *text)
{
	url_escape(url, json_string_value(text), json_string_length(text));
}

static void add_repositories(json_t *grant, const json_t *former, json_t *repositories)
{
	autobuffer struct buffer lines = { 0 };
	const char *host;
	json_t *login;

	json_object_foreach(repositories, host, login) {
		bool is_bound = given(login, "bound");

		buffer_printf(&lines, "https://");
		append_escaped(&lines, given(login, "username"));
		buffer_printf(&lines, ":");
		append_escaped(&lines, is_bound ? add_placeholder(grant, former, "repositories",
								  host, login)
						: given(login, "password"));
		buffer_printf(&lines, "@%s\n", host);
		/* One by one as well, so that adding a host removes no secret. */
		if (!is_bound)
			json_object_set(json_object_get(grant, "logins"), host, login);
	}
	if (!lines.len)
		return;
	json_object_set_new(json_object_get(grant, "files"), GIT_CREDENTIALS,
			    json_base64(lines.data, lines.len));
	json_object_update_new(json_object_get(grant, "variables"),
			       json_pack("{ss ss ss}", "GIT_CONFIG_COUNT", "1", "GIT_CONFIG_KEY_0",
					 "credential.helper", "GIT_CONFIG_VALUE_0", GIT_HELPER));
}

static json_t *make_grant(const struct environment_row *environment, const json_t *former)
{
	json_t *grant =
		json_pack("{s{} s{} s{} s{} s{s{} s{}} s[]}", "variables", "secrets", "files",
			  "logins", "placeholders", "variables", "repositories", "ports");
	json_t *content = environment->content, *files = json_object_get(grant, "files"), *entry;
	const char *name;

	json_object_foreach(json_object_get(content, "variables"), name, entry) {
		bool is_secret = !json_is_false(json_object_get(entry, "secret"));

		if (is_secret && environment->is_for_third_parties)
			continue;
		if (given(entry, "bound"))
			json_object_set(json_object_get(grant, "variables"), name,
					add_placeholder(grant, former, "variables", name, entry));
		else
			json_object_set(json_object_get(grant, is_secret ? "secrets" : "variables"),
					name, json_object_get(entry, "value"));
	}
	if (environment->is_for_third_parties)
		return grant;
	json_object_update(files, json_object_get(content, "files"));
	json_object_foreach(json_object_get(content, "sshKeys"), name, entry) {
		autofree char *path = xasprintf("~/.ssh/%s", name);

		json_object_set_new(
			files, path,
			json_base64(json_string_value(entry), json_string_length(entry)));
	}
	add_repositories(grant, former, json_object_get(content, "repositories"));
	return grant;
}

void grant_assign(struct sandbox_spec *spec, const struct environment_row *environment)
{
	struct environment_use *use = &spec->environment;

	autojson json_t *former = use->grant;
	bool is_same = environment && text_equal(use->id, environment->id);

	/* One for third parties stays so even when its environment is gone. */
	*use = (struct environment_use){ .is_for_third_parties = use->is_for_third_parties };
	if (!environment)
		return;
	memcpy(use->id, environment->id, sizeof(use->id));
	memcpy(use->name, environment->name, sizeof(use->name));
	use->version = environment->version;
	use->is_for_third_parties = environment->is_for_third_parties;
	use->grant = make_grant(environment, is_same ? former : NULL);
	spec->has_held_secrets |= grant_loses_secrets(use->grant, NULL);
}

bool grant_loses_secrets(json_t *before, json_t *after)
{
	static const char *const parts[] = { "secrets", "files", "logins" };
	const char *name;
	json_t *value;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		json_object_foreach(json_object_get(before, parts[i]), name, value)
			if (!text_equal(name, GIT_CREDENTIALS) &&
			    !json_equal(value,
					json_object_get(json_object_get(after, parts[i]), name)))
				return true;
	/* A plain variable that has come to be bound was a secret all along. */
	json_object_foreach(given(given(after, "placeholders"), "variables"), name, value)
		if (given(given(before, "variables"), name) &&
		    !given(given(given(before, "placeholders"), "variables"), name))
			return true;
	return false;
}

json_t *grant_bound_secrets(json_t *grant, const json_t *content)
{
	json_t *secrets = json_array(), *placeholders, *placeholder;
	const char *kind, *name;

	json_object_foreach(given(grant, "placeholders"), kind, placeholders) {
		json_object_foreach(placeholders, name, placeholder) {
			const json_t *entry = given(given(content, kind), name);

			if (given(entry, "bound"))
				json_array_append_new(secrets,
						      json_pack("{ss sO ss sO}", "name", name,
								"placeholder", placeholder, "value",
								value_of(entry), "binding",
								given(entry, "bound")));
		}
	}
	return secrets;
}

void grant_put_env(struct buffer *fields, json_t *env)
{
	const char *name;
	json_t *value;

	json_object_foreach(env, name, value) {
		autofree char *pair = xasprintf("%s=%s", name, json_string_value(value));

		wire_put_text(fields, WIRE_TAG_ENV, pair);
	}
}

void grant_put(struct buffer *fields, json_t *grant)
{
	const char *path;
	json_t *content;

	grant_put_env(fields, json_object_get(grant, "variables"));
	grant_put_env(fields, json_object_get(grant, "secrets"));
	json_object_foreach(json_object_get(grant, "files"), path, content) {
		autobuffer struct buffer file = { 0 };

		buffer_append(&file, path, strlen(path) + 1);
		base64_decode(&file, json_string_value(content), json_string_length(content));
		wire_put(fields, WIRE_TAG_SECRET_FILE, file.data, file.len);
	}
}
