#include "tools/cli/commands/show.h"

#include "lib/base/cleanup.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "tools/cli/client/client.h"
#include "tools/cli/io/table.h"

#define COLUMNS_MAX 12

static void append_cell(struct buffer *cell, const json_t *value)
{
	autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
	json_t *item;
	size_t i;

	json_array_foreach(value, i, item) {
		buffer_printf(cell, "%s", i ? "," : "");
		append_cell(cell, json_object_get(item, "name") ?: item);
	}
	if (!json_array_size(value))
		buffer_printf(cell, "%s",
			      json_string_value(value)
				      ?: !text || json_is_null(value) || json_is_array(value)
					 ? "-"
					 : text);
}

static char *cell_of(const json_t *row, const struct column *column)
{
	autobuffer struct buffer cell = { 0 };

	if (row)
		append_cell(&cell, json_object_get(row, column->field));
	return printable_text(row ? buffer_text(&cell) : column->heading);
}

/* With NULL, the headings. */
static void print_row(const json_t *row, const struct column *columns, const int *widths)
{
	for (size_t i = 0; columns[i].heading; i++) {
		autofree char *cell = cell_of(row, &columns[i]);

		if (columns[i + 1].heading)
			printf("%-*s  ", widths[i], cell);
		else
			puts(cell);
	}
}

static void print_table(json_t *rows, const struct column *columns)
{
	int widths[COLUMNS_MAX] = { 0 };

	for (size_t i = 0; columns[i].heading; i++) {
		for (size_t at = 0; at <= json_array_size(rows); at++) {
			autofree char *cell = cell_of(json_array_get(rows, at), &columns[i]);

			widths[i] = MAX(widths[i], (int)strlen(cell));
		}
	}
	print_row(NULL, columns, widths);
	for (size_t at = 0; at < json_array_size(rows); at++)
		print_row(json_array_get(rows, at), columns, widths);
}

static int finish(const struct args *args, json_t *answer)
{
	if (!answer)
		return -1;
	if (args->json && !json_is_null(answer))
		print_json(answer);
	json_decref(answer);
	return 0;
}

int show_table(const struct args *args, json_t *rows, const struct column *columns)
{
	if (rows && !args->json)
		print_table(rows, columns);
	return finish(args, rows);
}

int show_fields(const struct args *args, json_t *object)
{
	if (object && !args->json)
		table_print_fields(object);
	return finish(args, object);
}

int show_json(const struct args *args, json_t *object)
{
	if (object && !args->json)
		print_json(object);
	return finish(args, object);
}

int show_field(const struct args *args, json_t *object, const char *field)
{
	if (object && field && !args->json)
		puts(text_field(object, field));
	return finish(args, object);
}

bool can_ask(const struct args *args)
{
	return !json_object_get(args->named, "yes") && isatty(STDIN_FILENO) &&
	       isatty(STDERR_FILENO);
}

int confirm(const struct args *args, const char *warning, const char *word, struct error *err)
{
	char line[128] = "";

	if (json_object_get(args->named, "yes"))
		return 0;
	fprintf(stderr, "%s\nType \"%s\" to go ahead: ", warning, word);
	if (!fgets(line, sizeof(line), stdin))
		fputc('\n', stderr);
	line[strcspn(line, "\r\n")] = '\0';
	return text_equal(line, word)
		       ? 0
		       : error_set(
				 err, 0,
				 "not confirmed, so nothing has changed; --yes skips the question");
}
