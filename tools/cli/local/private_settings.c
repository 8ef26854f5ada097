#include "tools/cli/local/private_settings.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/home/home.h"
#include "lib/home/settings.h"

static int write_url(int home_fd, const char *file, const char *url)
{
	autofree char *line = xasprintf("%s\n", url);

	return replace_file_at(home_fd, file, line, strlen(line), 0600);
}

json_t *private_settings_store(int home_fd, json_t *settings, struct error *err)
{
	autojson json_t *before = json_object();

	for_each_setting(row) {
		const char *url = text_field(settings, row->name);

		if (!(row->flags & SETTING_HOLDS_PASSWORD) || !*url)
			continue;

		autofree char *file = xasprintf("%s" HOME_URL_SUFFIX, row->name),
			      *old = read_line_at(home_fd, file);
		bool is_valid = *url == '/' || setting_is_url(url);

		if (!is_valid || write_url(home_fd, file, url) < 0) {
			if (is_valid)
				error_set(err, errno, "write %s in the state folder", file);
			else
				error_set(err, 0,
					  "--%s: give a URL, or the full path of a file that holds "
					  "one",
					  row->name);
			private_settings_put_back(home_fd, before);
			return NULL;
		}
		json_object_set_new(before, file, json_from_text(old));
		json_object_del(settings, row->name);
	}
	return json_incref(before);
}

void private_settings_put_back(int home_fd, json_t *before)
{
	const char *file;
	json_t *url;

	json_object_foreach(before, file, url) {
		if (json_is_string(url))
			write_url(home_fd, file, json_string_value(url));
		else
			unlinkat(home_fd, file, 0);
	}
}
