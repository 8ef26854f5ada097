#include "tools/cli/table.h"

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
