#include "lib/home/config_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/home/home.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"
/* A link that "make install" leaves, so that a build in a checkout reads nothing in /etc. */
#define INSTALLED_LINK "../../" CONFIG_FILE_NAME

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (size_t len = strlen(text); len && isblank((unsigned char)text[len - 1]);)
		text[--len] = '\0';
	return text;
}

/* A comment follows a blank, since a URL may have a "#" in it. */
static char *read_value(char *text, struct error *err)
{
	char *start = text + strspn(text, BLANKS);

	if (*start != '"' && *start != '\'') {
		for (char *mark = text; (mark = strchr(mark, '#')); mark++)
			if (mark > text && isblank((unsigned char)mark[-1]))
				*mark = '\0';
		return trim(start);
	}

	char *end = strchr(start + 1, *start);
	const char *rest = end ? trim(end + 1) : NULL;

	if (!rest || (*rest && *rest != '#')) {
		error_set(err, 0, "the value must end with the quotation mark that it starts with");
		return NULL;
	}
	*end = '\0';
	return start + 1;
}

static int add_line(struct config_file *config, char *text, unsigned line, struct error *err)
{
	/* They come with text that is copied from a web page. */
	for (char *space = text; (space = strstr(space, NO_BREAK_SPACE));)
		space[0] = space[1] = ' ';
	text = trim(text);
	if (!*text || *text == '#')
		return 0;

	char *rest = text, *key = trim(strsep(&rest, "="));

	if (!rest || !*key)
		return error_set(err, 0, "expected KEY = VALUE, or a comment that starts with #");

	const char *value = read_value(rest, err);

	if (!value)
		return error_prefix(err, "%s", key);
	for (char *letter = key; *letter; letter++)
		*letter = *letter == '_' ? '-' : (char)tolower((unsigned char)*letter);
	config->entries = xrealloc(config->entries, (config->count + 1) * sizeof(*config->entries));
	config->entries[config->count++] =
		(struct config_entry){ xstrdup(key), xstrdup(value), line };
	return 0;
}

static int parse(struct config_file *config, const struct buffer *text, struct error *err)
{
	const char *next = text_after(buffer_text(text), BYTE_ORDER_MARK) ?: buffer_text(text);

	if (strlen(buffer_text(text)) != text->len)
		return error_set(err, 0, "%s has NUL bytes, as UTF-16 does; save it as UTF-8",
				 config->path);
	for (unsigned line = 1; *next; line++) {
		autofree char *copy = xstrndup(next, strcspn(next, "\r\n"));

		next += strlen(copy);
		next += *next == '\r';
		next += *next == '\n';
		if (add_line(config, copy, line, err) < 0)
			return error_prefix(err, "%s:%u", config->path, line);
	}
	return 0;
}

/* A link of the operator's that leads nowhere is an error. The installed one may. */
static char *find_file(const char *home)
{
	autofree char *own = xasprintf("%s/" CONFIG_FILE_NAME, home);
	autofree char *installed = path_beside_program(INSTALLED_LINK);
	struct stat st;

	return lstat(own, &st) == 0 ? xstrdup(own) : realpath(installed, NULL);
}

int config_file_read(struct config_file *config, const char *named, const char *home,
		     struct error *err)
{
	autobuffer struct buffer text = { 0 };

	*config = (struct config_file){ .path = named ? xstrdup(named) : find_file(home) };
	if (!config->path)
		return 0;
	if (read_file_at(AT_FDCWD, config->path, &text, MIB) < 0)
		return error_set(err, errno, "read the config file %s", config->path);
	return parse(config, &text, err);
}

const struct config_entry *config_file_find(const struct config_file *config, const char *key)
{
	for (size_t i = config->count; i--;)
		if (text_equal(config->entries[i].key, key))
			return &config->entries[i];
	return NULL;
}

void config_file_free(struct config_file *config)
{
	for (size_t i = 0; i < config->count; i++) {
		free(config->entries[i].key);
		free(config->entries[i].value);
	}
	free(config->entries);
	free(config->path);
}

int config_parse_switch(const char *value)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(value, words[i]) == 0)
			return i % 2;
	return -1;
}
