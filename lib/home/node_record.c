#include "lib/home/node_record.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/fields.h"
#include "lib/home/home.h"

#define FORMAT 1

json_t *node_record_load(const char *home, struct error *err)
{
	autofree char *path = xasprintf("%s/" HOME_NETWORK, home);
	autobuffer struct buffer text = { 0 };

	if (read_file_at(AT_FDCWD, path, &text, MIB) < 0) {
		if (errno == ENOENT)
			return json_pack("{si s{} s{}}", "format", FORMAT, "given", "chosen");
		error_set(err, errno, "read %s", path);
		return NULL;
	}

	autojson json_t *record = json_loads(buffer_text(&text), 0, NULL);

	if (number_field(record, "format") == FORMAT &&
	    json_is_object(json_object_get(record, "given")))
		return json_incref(record);
	error_set(err, 0,
		  "%s is damaged or from a later version, and may hold restrictions; remove it, "
		  "and give 'sbx up' all of your options",
		  path);
	return NULL;
}

int node_record_store(int home_fd, const json_t *record, struct error *err)
{
	autofree char *text = json_dumps(record, JSON_INDENT(2));
	autoclose int fd = replace_file_at(home_fd, HOME_NETWORK, text, strlen(text), 0644)
				   ?: openat(home_fd, HOME_NETWORK, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fsync(fd) < 0 || fsync(home_fd) < 0)
		return error_set(err, errno, "write " HOME_NETWORK " in the state folder");
	return 0;
}
