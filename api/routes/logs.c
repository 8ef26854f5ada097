#include <fcntl.h>

#include "api/model/paths.h"
#include "api/routes/router.h"
#include "api/store/pool.h"
#include "lib/base/cleanup.h"

#define PAGE_MAX (256 * KIB)

/* The monitor writes these files, so they are passed on as bytes, a bounded piece at a time. */
void route_get_log(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	bool is_trace = fields_choice(&f, "log", (const char *const[]){ "console", "trace", NULL });
	int64_t offset = fields_number(&f, "offset", 0, INT64_MAX, 0);
	autorow struct sandbox_row row = { 0 };

	if (!request_fields_ok(request, &f) || !request_find_sandbox(request, &row))
		return;
	if (is_trace && !row.spec.trace) {
		answer_error(request->exchange, 409,
			     "it has no trace; create a sandbox with --trace");
		return;
	}

	/* One that is only just starting has no files yet, and so an empty log. */
	autoclose int folder = pool_open_folder(PATH_SANDBOXES, row.id, &err);
	autoclose int fd =
		pool_open_file(folder, is_trace ? FILE_TRACE : FILE_CONSOLE, O_RDONLY, &err);
	autobuffer struct buffer bytes = { 0 };
	ssize_t len = pread(fd, buffer_reserve(&bytes, PAGE_MAX), PAGE_MAX, offset);

	buffer_commit(&bytes, MAX(len, 0));
	answer_json(request->exchange, 200,
		    json_pack("{so sI sb}", "data", json_base64(bytes.data, bytes.len),
			      "nextOffset", offset + (json_int_t)bytes.len, "more",
			      bytes.len == PAGE_MAX));
}
