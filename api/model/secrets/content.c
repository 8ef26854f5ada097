#include "api/model/secrets/content.h"

#include "api/model/fault.h"
#include "api/model/json_values.h"
#include "api/model/network/binding.h"

#define ENTRIES_MAX 1024
#define BOUND_MAX 100

#define VARIABLES_MAX (256 * KIB)
#define CONTENT_MAX MIB
/* Gives what to store, or NULL with a problem that follows the entry's name. */
typedef json_t *entry_reader(const char *name, json_t *entry, json_t *before, const char **problem);

/* A new value alone keeps the binding, or a rotation would hand the secret to guests. */
static json_t *read_variable(const char *name, json_t *entry, json_t *before, const char **problem)
{
	json_t *value = json_object_get(entry, "value") ?: entry, *hosts = given(entry, "onlyTo");
	bool is_secret = flag_or(entry, "secret", true);
	bool is_bound = (hosts ? json_array_size(hosts) : !!given(before, "bound")) ||
			json_array_size(given(entry, "headers")) || given(entry, "keepPrefix");

	if (!is_bound)
		return json_pack("{sO sb}", "value", value, "secret", is_secret);
	*problem =
		"is bound to hosts, and so must be secret; remove it first to make it a plain one";
	if (!is_secret)
		return NULL;
	return json_pack(
		"{sO sb so}", "value", value, "secret", true, "bound",
		binding_read(entry, given(before, "bound"), json_string_value(value), problem));
}

static bool is_plain_path(const char *path)
{
	const char *part = text_after(path, "~/") ?: text_after(path, "/");

	for (size_t len; part && (len = strcspn(part, "/")) > strspn(part, "."); part += len + 1)
		if (!part[len])
			return true;
	return false;
}

static json_t *read_file(const char *path, json_t *entry, json_t *before, const char **problem)
{
	autobuffer struct buffer bytes = { 0 };

	*problem = "needs a path that starts with / or ~/, with no empty part or one of only dots";
	if (!is_plain_path(path))
		return NULL;
	*problem = "must be the file's bytes in base64";
	return base64_decode(&bytes, json_string_value(entry), json_string_length(entry))
		       ? json_incref(entry)
		       : NULL;
}

static json_t *read_repository(const char *host, json_t *entry, json_t *before,
			       const char **problem)
{
	autojson json_t *login =
		json_pick(entry, (const char *const[]){ "username", "password", NULL });
	autojson json_t *wish = json_pack("{s[s]}", "onlyTo", host);

	if (!flag_or(entry, "inGuest", false) &&
	    json_object_set_new(login, "bound",
				binding_read(wish, NULL, text_field(entry, "password"), problem)) <
		    0)
		return NULL;
	return json_incref(login);
}

static json_t *read_ssh_key(const char *name, json_t *entry, json_t *before, const char **problem)
{
	const char *text = json_string_value(entry);

	*problem = "must be a private key, as in its file";
	if (!strstr(text, "PRIVATE KEY-----"))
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

static int change_entries(json_t *changes, const struct kind *kind, json_t *entries,
			  struct error *err)
{
	const char *name, *problem = "";
	json_t *entry;

	json_object_foreach(changes, name, entry) {
		if (json_is_null(entry))
			json_object_del(entries, name);
		else if (json_object_set_new(
				 entries, name,
				 kind->read(name, entry, given(entries, name), &problem)) < 0)
			return fault_in(err, kind->name, "has \"%.*s\", which %s",
					(int)MIN(strcspn(name, "="), 100), name, problem);
	}
	if (json_object_size(entries) > ENTRIES_MAX)
		return fault_in(err, kind->name, "would exceed the limit of %d", ENTRIES_MAX);
	return 0;
}

static unsigned count_bound(json_t *entries)
{
	unsigned count = 0;
	const char *name;
	json_t *entry;

	json_object_foreach(entries, name, entry)
		count += !!given(entry, "bound");
	return count;
}

int content_change(const json_t *input, json_t *content, struct error *err)
{
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
		if (change_entries(given(input, kind->name), kind, given(content, kind->name),
				   err) < 0)
			return -1;
	if (count_bound(given(content, "variables")) > BOUND_MAX)
		return fault_in(err, "variables",
				"would exceed the limit of %d that are bound to hosts", BOUND_MAX);
	if (json_dumpb(given(content, "variables"), NULL, 0, JSON_COMPACT) > VARIABLES_MAX)
		return fault_in(err, "variables", "would exceed 256 KiB in all");
	if (json_dumpb(content, NULL, 0, JSON_COMPACT) > CONTENT_MAX)
		return fault_in(err, "files", "and the rest would exceed 1 MiB, as JSON");
	return 0;
}

static json_t *variable_to_json(const char *name, json_t *entry)
{
	json_t *bound = given(entry, "bound");

	return json_pack("{ss sO so so}", "name", name, "secret", json_object_get(entry, "secret"),
			 "onlyTo", json_incref(given(bound, "hosts")) ?: json_array(), "headers",
			 json_incref(given(bound, "headers")) ?: json_array());
}

json_t *content_to_json(json_t *content)
{
	json_t *shown = json_object(), *in_guest = json_array(), *entry;
	const char *name;

	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		json_t *list = json_array();

		json_object_foreach(json_object_get(content, kind->name), name, entry)
			json_array_append_new(list, kind->read == read_variable
							    ? variable_to_json(name, entry)
							    : json_string(name));
		json_object_set_new(shown, kind->name, list);
	}
	json_object_foreach(json_object_get(content, "repositories"), name, entry)
		if (!given(entry, "bound"))
			json_array_append_new(in_guest, json_string(name));
	json_object_set_new(shown, "repositoriesInGuest", in_guest);
	return shown;
}
