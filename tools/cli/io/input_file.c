#include "tools/cli/io/input_file.h"

#include <fcntl.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

int input_file_into(json_t *object, const char *field, const char *path, size_t limit,
		    struct error *err)
{
	bool is_input = text_equal(path, "-");
	const char *name = is_input ? "standard input" : path;
	autobuffer struct buffer bytes = { 0 };

	if ((is_input ? read_to_end(STDIN_FILENO, &bytes, limit)
		      : read_file_at(AT_FDCWD, path, &bytes, limit)) < 0)
		return errno == EFBIG ? error_set(err, 0, "%s exceeds the limit of %zu KiB", name,
						  (size_t)(limit / KIB))
				      : error_set(err, errno, "read %s", name);

	const char *text = buffer_text(&bytes);

	if (strlen(text) != bytes.len ||
	    json_object_set_new(object, field,
				json_string(text_after(text, BYTE_ORDER_MARK) ?: text)) < 0)
		return error_set(err, 0, "%s is not text in UTF-8", name);
	return 0;
}
