#include "api/model/network/entry.h"

#include <ctype.h>

#include "lib/base/text.h"

static int parse_methods(const char *text, size_t len, struct entry *entry, struct error *err)
{
	bool fits = len < sizeof(entry->methods);

	for (size_t i = 0; fits && i < len; i++) {
		bool is_between = i && i < len - 1 && text[i - 1] != '|';

		fits = isalpha((uint8_t)text[i]) || (text[i] == '|' && is_between);
		entry->methods[i] = toupper((uint8_t)text[i]);
	}
	return fits ? 0
		    : error_set(err, 0,
				"write one host in each entry, with any methods before it, like "
				"\"GET|HEAD example.com/docs\"");
}

static int check_path(const char *path, struct error *err)
{
	if (!text_is_name(path, ENTRY_PATH_MAX, "/-._~!$&'()*+=:@%"))
		return error_set(
			err, 0,
			"write a path of up to %d characters, as it is in a URL, with no query",
			ENTRY_PATH_MAX);
	for (size_t len; *path && *++path; path += len) {
		const char *star = memchr(path, '*', len = strcspn(path, "/"));

		if (strspn(path, ".") == len)
			return error_set(err, 0, "its path has an empty part, or one of only dots");
		if (star && star != memrchr(path, '*', len))
			return error_set(
				err, 0,
				"write at most one * in each part of a path; a path covers all "
				"that is beneath it as it is");
	}
	return 0;
}

/* A slash after an address starts the length of a range. */
static const char *find_path(const char *host)
{
	size_t len = strcspn(host, "/");
	struct error ignored;
	struct place place;

	if (!host[len] || place_parse(host, len, &place, &ignored) < 0)
		return NULL;
	return *place.name || !isdigit((uint8_t)host[len + 1]) ? host + len : NULL;
}

int entry_parse(const char *text, struct entry *entry, struct error *err)
{
	size_t first_len = strcspn(text, " ");
	const char *host =
		text[first_len] ? text + first_len + strspn(text + first_len, " ") : text;

	*entry = (struct entry){ text, .path = find_path(host) };
	if (strstr(text, "://"))
		return error_set(err, 0, "write it with no scheme, like example.com");
	if ((host != text && parse_methods(text, first_len, entry, err) < 0) ||
	    place_parse(host, entry->path ? (size_t)(entry->path - host) : strlen(host),
			&entry->place, err) < 0 ||
	    (entry->path && check_path(entry->path, err) < 0))
		return -1;
	if (entry_is_about_requests(entry) && (!*entry->place.name || entry_opens_addresses(entry)))
		return error_set(
			err, 0,
			"methods and paths go only with a name on ports 80 and 443, or with a "
			"service");
	return 0;
}

json_t *entry_spelling(const struct entry *entry)
{
	return json_sprintf("%s%s%s%s", entry->methods, *entry->methods ? " " : "",
			    place_text(&entry->place), entry->path ?: "");
}

bool entry_may_name_service(const struct entry *entry)
{
	return *entry->place.name && !strchr(entry->place.name, '.');
}

bool entry_allows_port(const struct entry *entry, uint16_t port)
{
	return entry->place.port ? place_has_port(&entry->place, port) : is_web_port(port);
}

bool entry_opens_addresses(const struct entry *entry)
{
	const struct place *place = &entry->place;

	return *place->name && place->port &&
	       (place->port != place->last_port || !is_web_port(place->port));
}

bool entry_has_method(const struct entry *entry, const char *method)
{
	size_t len = strlen(method);

	for (const char *at = entry->methods; *at; at += strcspn(at, "|"), at += *at == '|')
		if (strcspn(at, "|") == len && strncasecmp(at, method, len) == 0)
			return true;
	return !*entry->methods;
}

bool entry_next(const json_t *list, size_t *at, struct entry *entry)
{
	const char *text = json_string_value(json_array_get(list, (*at)++));
	struct error ignored;

	return text && entry_parse(text, entry, &ignored) == 0;
}
