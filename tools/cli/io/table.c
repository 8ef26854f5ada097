#include "tools/cli/io/table.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "lib/base/printable.h"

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

char *table_duration(char text[DURATION_TEXT_SIZE], long long seconds)
{
	long long minutes = seconds / 60, hours = minutes / 60;

	if (hours >= 24)
		snprintf(text, DURATION_TEXT_SIZE, "%lldd%lldh", hours / 24, hours % 24);
	else if (hours)
		snprintf(text, DURATION_TEXT_SIZE, "%lldh%lldm", hours, minutes % 60);
	else
		snprintf(text, DURATION_TEXT_SIZE, "%lld%c", minutes ?: seconds,
			 minutes ? 'm' : 's');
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

void table_print_column(const json_t *rows, const char *field)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		table_print_text(table_cell(json_array_get(rows, i), field));
		putchar('\n');
	}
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

static void print_value(const json_t *value)
{
	json_t *item;
	size_t i;

	if (json_is_null(value) || (json_is_array(value) && !json_array_size(value))) {
		printf(" -");
	} else if (json_is_array(value)) {
		json_array_foreach(value, i, item)
			print_value(item);
	} else {
		autofree char *text =
			json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));

		const char *plain = json_string_value(value) ?: text;
		autofree char *shown = printable_lines(plain, strlen(plain));

		printf(" %s", shown);
	}
}

void table_print_fields(json_t *object)
{
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value) {
		printf("%-18s", name);
		print_value(value);
		putchar('\n');
	}
}
