#include "api/secrets/content.h"

#include <ctype.h>

#include "api/net/policy.h"
#include "lib/base/text.h"

#define ENTRIES_MAX 1024
#define VALUE_MAX (120 * KIB)
#define VARIABLES_MAX (256 * KIB)
#define CONTENT_MAX MIB
#define PATH_BYTES_MAX 1024
#define CREDENTIAL_MAX (8 * KIB)

/* Gives what to store, or NULL with a problem that follows the entry's name. */
typedef json_t *entry_reader(const char *name, json_t *given, const char **problem);

static json_t *read_variable(const char *name, json_t *given, const char **problem)
{
	json_t *value = given, *secret = json_true();

	*problem = "needs a name of letters, digits, '_', '.' and '-' that starts with no digit, "
		   "and not with SANDBOXER_";
	if (!text_is_name(name, 255, "_.-") || isdigit((unsigned char)*name) ||
	    text_after(name, "SANDBOXER_"))
		return NULL;
	*problem = "must be a string of up to 120 KiB, or {\"value\": that, \"secret\": a boolean}";
	if (json_is_object(given) &&
	    json_unpack(given, "{so s?o !}", "value", &value, "secret", &secret) < 0)
		return NULL;
	if (!json_is_string(value) || json_string_length(value) > VALUE_MAX ||
	    !json_is_boolean(secret))
		return NULL;
	return json_pack("{sO sO}", "value", value, "secret", secret);
}

static bool is_plain_path(const char *path)
{
	const char *part = text_after(path, "~/") ?: text_after(path, "/");

	for (size_t len; part && (len = strcspn(part, "/")) > strspn(part, "."); part += len + 1)
		if (!part[len])
			return strlen(path) <= PATH_BYTES_MAX;
	return false;
}

static json_t *read_file(const char *path, json_t *given, const char **problem)
{
	autobuffer struct buffer bytes = { 0 };

	*problem = "needs a path of up to 1 KiB that starts with / or ~/, with no empty part or "
		   "one of only dots";
	if (!is_plain_path(path))
		return NULL;
	*problem = "must be the file's bytes in base64";
	if (!json_is_string(given) ||
	    !base64_decode(&bytes, json_string_value(given), json_string_length(given)))
		return NULL;
	return json_incref(given);
}

static json_t *read_repository(const char *host, json_t *given, const char **problem)
{
	const char *username, *password;

	*problem = "needs a host name, like git.example.com or git.example.com:8443";
	if (!text_is_name(host, DNS_NAME_MAX, "-._:"))
		return NULL;
	*problem = "must be {\"username\": text, \"password\": text}, each of up to 8 KiB";
	if (json_unpack(given, "{ss ss !}", "username", &username, "password", &password) < 0 ||
	    strlen(username) > CREDENTIAL_MAX || strlen(password) > CREDENTIAL_MAX)
		return NULL;
	return json_incref(given);
}

static json_t *read_ssh_key(const char *name, json_t *given, const char **problem)
{
	const char *text = json_string_value(given) ?: "";

	*problem = "needs a file name like id_ed25519";
	if (!text_is_name(name, 63, "-_.") || *name == '.')
		return NULL;
	*problem = "must be a private key, as in its file";
	if (!*text || !strstr(text, "PRIVATE KEY-----"))
		return NULL;
	/* ssh refuses one whose last line has lost its end, as it does in a shell's $(...). */
	return json_sprintf("%s%s", text, text[strlen(text) - 1] == '\n' ? "" : "\n");
}

static const struct kind {
	const char *name;
	entry_reader *read;
} kinds[] = { { "variables", read_variable },
	      { "files", read_file },
	      { "repositories", read_repository },
	      { "sshKeys", read_ssh_key } };

json_t *content_new(void)
{
	json_t *content = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		json_object_set_new(content, kinds[i].name, json_object());
	return content;
}

static void change_entries(struct fields *f, const struct kind *kind, json_t *entries)
{
	json_t *changes = fields_object(f, kind->name), *given;
	const char *name, *problem;

	if (json_object_size(changes) > (size_t)2 * ENTRIES_MAX) {
		fields_fail(f, kind->name, "would exceed the limit of %d", ENTRIES_MAX);
		return;
	}
	json_object_foreach(changes, name, given) {
		if (json_is_null(given))
			json_object_del(entries, name);
		else if (json_object_set_new(entries, name, kind->read(name, given, &problem)) < 0)
			fields_fail(f, kind->name, "has \"%.*s\", which %s",
				    (int)MIN(strcspn(name, "="), 100), name, problem);
	}
	if (json_object_size(entries) > ENTRIES_MAX)
		fields_fail(f, kind->name, "would exceed the limit of %d", ENTRIES_MAX);
}

void content_change(struct fields *f, json_t *content)
{
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
		change_entries(f, kind, json_object_get(content, kind->name));
	if (json_dumpb(json_object_get(content, "variables"), NULL, 0, JSON_COMPACT) >
	    VARIABLES_MAX)
		fields_fail(f, "variables", "would exceed 256 KiB in all");
	if (json_dumpb(content, NULL, 0, JSON_COMPACT) > CONTENT_MAX)
		fields_fail(f, "files", "and the rest would exceed 1 MiB, as JSON");
}

json_t *content_to_json(json_t *content)
{
	json_t *shown = json_object(), *entry;
	const char *name;

	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		json_t *list = json_array();

		json_object_foreach(json_object_get(content, kind->name), name, entry)
			json_array_append_new(list,
					      kind->read == read_variable
						      ? json_pack("{ss sO}", "name", name, "secret",
								  json_object_get(entry, "secret"))
						      : json_string(name));
		json_object_set_new(shown, kind->name, list);
	}
	return shown;
}
