#include "lib/home/settings.h"

#include "lib/base/text.h"

const struct setting_row setting_rows[SETTINGS_COUNT] = {
#define SETTING(member, parser, ...) { __VA_ARGS__ },
#include "lib/home/settings.def"
#undef SETTING
};

const struct setting_row *setting_named(const char *name)
{
	for_each_setting(row)
		if (text_equal(row->name, name))
			return row;
	return NULL;
}

bool setting_is_url(const char *text)
{
	return strstr(text, "://") && !strpbrk(text, " \t\r\n");
}
