#include "tools/cli/io/dotenv.h"

#include <ctype.h>
#include <iconv.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

#define BLANKS " \t"
#define UTF8_MARK "\xef\xbb\xbf"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct reader {
	const char *start, *at;
	json_t *variables;
	struct error *err;
	bool passes_own;
};

static int fail(const struct reader *reader, const char *where, const char *problem)
{
	unsigned line = 1;

	for (const char *at = reader->start; at < where; at++)
		line += *at == '\n';
	return error_set(reader->err, 0, "line %u: %s", line, problem);
}

/* Into UTF-8 with LF. PowerShell writes UTF-16, with a mark. */
static int decode(const char *data, size_t len, struct buffer *text, struct error *err)
{
	bool is_wide =
		len >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0);
	iconv_t converter = iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8");
	size_t room = 2 * len, left = room;
	autofree char *decoded = xcalloc(1, room + 1);
	char *end = decoded;
	bool is_text = iconv(converter, (char **)&data, &len, &end, &left) != (size_t)-1;

	iconv_close(converter);
	if (!is_text || strlen(decoded) != room - left)
		return error_set(err, 0, "it is not text in UTF-8; save it as that");
	for (const char *at = text_after(decoded, UTF8_MARK) ?: decoded; *at; at++)
		if (*at != '\r' || at[1] != '\n')
			buffer_append(text, *at == '\r' ? "\n" : at, 1);
	return 0;
}

/* ${NAME} or ${NAME:-fallback}, of a variable that is set further up. Any other '$' is itself. */
static int expand(struct reader *reader, struct buffer *value)
{
	const char *name = reader->at + strlen("${");
	size_t len = strspn(name, NAME_LETTERS);
	const char *fallback = text_after(name + len, ":-");
	const char *end = fallback ? fallback + strcspn(fallback, "}\n") : name + len;
	const char *known = json_string_value(json_object_getn(reader->variables, name, len));

	if (!len || *end != '}') {
		buffer_append(value, reader->at++, 1);
		return 0;
	}
	if (!known && !fallback)
		return fail(reader, name,
			    "${...} names a variable that no line above sets; to keep it as it is, "
			    "put the value in single quotes");
	if (fallback && (!known || !*known))
		buffer_append(value, fallback, end - fallback);
	else
		buffer_append(value, known, strlen(known));
	reader->at = end + 1;
	return 0;
}

static int take_character(struct reader *reader, struct buffer *value)
{
	if (text_after(reader->at, "${"))
		return expand(reader, value);
	buffer_append(value, reader->at++, 1);
	return 0;
}

static bool is_at_end_of_value(const char *at)
{
	const char *next = at + strspn(at, BLANKS);

	return !*next || *next == '\n' || (*next == '#' && strchr(BLANKS, next[-1]));
}

static int read_quoted(struct reader *reader, struct buffer *value)
{
	static const char escapes[] = "nrt\"\\$", meanings[] = "\n\r\t\"\\$";
	const char *opening = reader->at++;

	while (*reader->at != *opening) {
		const char *escape = *reader->at == '\\' && reader->at[1]
					     ? strchr(escapes, reader->at[1])
					     : NULL;

		if (!*reader->at)
			return fail(reader, opening, "a quote is not closed");
		if (*opening != '"') {
			buffer_append(value, reader->at++, 1);
		} else if (escape) {
			buffer_append(value, &meanings[escape - escapes], 1);
			reader->at += 2;
		} else if (take_character(reader, value) < 0) {
			return -1;
		}
	}
	if (*++reader->at == '#' || is_at_end_of_value(reader->at))
		return 0;
	return fail(
		reader, reader->at,
		"text follows the closing quote; put the whole value in quotes of the other kind");
}

static int read_value(struct reader *reader, struct buffer *value)
{
	if (is_at_end_of_value(reader->at))
		return 0;
	reader->at += strspn(reader->at, BLANKS);
	if (strchr("\"'`", *reader->at))
		return read_quoted(reader, value);
	while (!is_at_end_of_value(reader->at))
		if (take_character(reader, value) < 0)
			return -1;
	return 0;
}

static int pass_own(struct reader *reader, const char *name, size_t len)
{
	autofree char *whole = xstrndup(name, len);
	const char *value = getenv(whole);

	return value ? json_object_set_new(reader->variables, whole, json_from_text(value)) : 0;
}

static int read_assignment(struct reader *reader)
{
	const char *exported = text_after(reader->at, "export");
	const char *name =
		exported && strspn(exported, BLANKS) && exported[strspn(exported, BLANKS)] != '='
			? exported + strspn(exported, BLANKS)
			: reader->at;
	size_t len = strspn(name, NAME_LETTERS ".-");
	autobuffer struct buffer value = { 0 };

	reader->at = name + len + strspn(name + len, BLANKS);
	if (len && reader->passes_own && is_at_end_of_value(reader->at))
		return pass_own(reader, name, len);
	if (!len || isdigit((unsigned char)*name) ||
	    !(*reader->at == '=' || text_after(reader->at, ": ")))
		return fail(reader, name,
			    "expected NAME=VALUE; a value of several lines needs quotes");
	reader->at++;
	if (read_value(reader, &value) < 0)
		return -1;
	return json_object_setn_new(reader->variables, name, len,
				    json_from_text(buffer_text(&value)));
}

static json_t *parse(const char *data, size_t len, bool passes_own, struct error *err)
{
	autobuffer struct buffer text = { 0 };
	autojson json_t *variables = json_object();

	if (decode(data, len, &text, err) < 0)
		return NULL;

	struct reader reader = { buffer_text(&text), buffer_text(&text), variables, err,
				 passes_own };

	while (*(reader.at += strspn(reader.at, BLANKS "\n"))) {
		if (*reader.at != '#' && read_assignment(&reader) < 0)
			return NULL;
		reader.at += strcspn(reader.at, "\n");
	}
	return json_incref(variables);
}

json_t *dotenv_parse(const char *data, size_t len, struct error *err)
{
	return parse(data, len, false, err);
}

json_t *dotenv_parse_passing(const char *data, size_t len, struct error *err)
{
	return parse(data, len, true, err);
}
