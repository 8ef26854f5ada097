#include "tools/cli/table.h"

#include <string.h>

#include "lib/cleanup.h"
#include "lib/macros.h"
#include "lib/printable.h"

char *table_size(char text[SIZE_TEXT_SIZE], long long bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };
	double value = bytes;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1024;
	snprintf(text, SIZE_TEXT_SIZE, "%.*f %s", unit && value < 100, value, units[unit]);
	return text;
}

const char *table_cell(const json_t *row, const char *field)
{
	return json_string_value(json_object_get(row, field)) ?: "-";
}

int table_width(const json_t *rows, const char *field, const char *heading)
{
	size_t width = strlen(heading), i;
	json_t *row;

	json_array_foreach(rows, i, row)
		width = MAX(width, strlen(table_cell(row, field)));
	return width;
}

void table_print_text(const char *text)
{
	autofree char *shown = printable_text(text);

	fputs(shown, stdout);
}

void table_print_arguments(const json_t *argv)
{
	json_t *argument;
	size_t i;

	json_array_foreach(argv, i, argument) {
		fputs(i ? " " : "", stdout);
		table_print_text(json_string_value(argument) ?: "");
	}
}
