#include "lib/proto/io_uring_group.h"

#include <fcntl.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

size_t io_uring_group(gid_t *group)
{
	autofree char *text = read_line_at(AT_FDCWD, "/proc/sys/kernel/io_uring_group");
	uint64_t number = 0;
	bool is_named = text && text_to_number(text, INT32_MAX, &number);

	*group = number;
	return is_named;
}
