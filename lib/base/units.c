#include "lib/base/units.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

#define VALUE_MAX 1e15

struct unit {
	const char *spellings; /* each between spaces */
	double factor;
};

static const struct unit sizes[] = {
	{ " k kb kib ", 1.0 / 1024 },
	{ " m mb mib mi ", 1 },
	{ " g gb gib gi ", 1024 },
	{ " t tb tib ti ", 1024 * 1024 },
	{ 0 },
};

static const struct unit durations[] = {
	{ " ms ", 1 },
	{ " s sec secs second seconds ", 1000 },
	{ " m min mins minute minutes ", 60 * 1000 },
	{ " h hr hour hours ", 3600 * 1000 },
	{ " d day days ", 24 * 3600 * 1000 },
	{ 0 },
};

/* Reads a number and its unit, and gives what follows, or NULL. With no unit, *factor stays. */
static const char *read_term(const char *text, const struct unit *units, double *number,
			     double *factor)
{
	autofree char *digits = xstrndup(text, strspn(text, "0123456789."));
	char *end;

	*number = strtod(digits, &end);
	if (end == digits || *end)
		return NULL;
	text += strlen(digits);
	text += strspn(text, " ");

	size_t len = strcspn(text, "0123456789. ");
	autofree char *word = xasprintf(" %.*s ", (int)len, text);

	if (!len)
		return text;
	for (; units->spellings; units++) {
		if (strcasestr(units->spellings, word)) {
			*factor = units->factor;
			return text + len + strspn(text + len, " ");
		}
	}
	return NULL;
}

static bool round_up(double value, uint64_t *result)
{
	if (value > VALUE_MAX)
		return false;
	*result = (uint64_t)value;
	/* 1.1 * 1000 is a hair over 1100. */
	*result += value - *result > 1e-6;
	return true;
}

bool units_parse_mib(const char *text, uint64_t *mib)
{
	double number, factor = 1;

	text = read_term(text, sizes, &number, &factor);
	return text && !*text && round_up(number * factor, mib);
}

bool units_parse_ms(const char *text, uint64_t *ms)
{
	double total = 0;

	for (bool first = true; first || *text; first = false) {
		double number, factor = 0;

		text = read_term(text, durations, &number, &factor);
		/* In "1h30", the 30 could be anything. */
		if (!text || (!factor && (!first || *text)))
			return false;
		total += number * (factor ?: 1000);
	}
	return round_up(total, ms);
}
