#include "api/programs/image/pull/challenge.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define BLANKS " \t"

static char *take_value(const char **at)
{
	const char *text = *at;

	if (*text != '"') {
		*at += strcspn(text, BLANKS ",");
		return xstrndup(text, *at - text);
	}
	autobuffer struct buffer value = { 0 };

	for (text++; *text && *text != '"'; text++) {
		text += text[0] == '\\' && text[1];
		buffer_append(&value, text, 1);
	}
	*at = text + (*text == '"');
	return xstrdup(buffer_text(&value));
}

static char **field_named(struct challenge *challenge, const char *name)
{
	if (strcasecmp(name, "realm") == 0)
		return &challenge->realm;
	if (strcasecmp(name, "service") == 0)
		return &challenge->service;
	return strcasecmp(name, "scope") == 0 ? &challenge->scope : NULL;
}

void challenge_parse(struct challenge *challenge, const char *header)
{
	bool in_bearer = false;

	while (*(header += strspn(header, BLANKS ","))) {
		autofree char *word = xstrndup(header, strcspn(header, BLANKS ",="));

		header += strlen(word);
		header += strspn(header, BLANKS);
		if (*header != '=') {
			in_bearer = strcasecmp(word, "Bearer") == 0;
			challenge->bearer |= in_bearer;
			challenge->basic |= strcasecmp(word, "Basic") == 0;
			continue;
		}
		header += 1 + strspn(header + 1, BLANKS);

		char *value = take_value(&header);
		char **field = in_bearer ? field_named(challenge, word) : NULL;

		if (field && !*field)
			*field = value;
		else
			free(value);
	}
}

void challenge_free(struct challenge *challenge)
{
	free(challenge->realm);
	free(challenge->service);
	free(challenge->scope);
	*challenge = (struct challenge){ 0 };
}
