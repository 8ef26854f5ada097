/* A sandbox's network log is two files in its folder, of which the later takes the earlier's place.
 */
#include <fcntl.h>

#include "api/model/network/net_log.h"
#include "api/node/disks/storage.h"
#include "api/node/parts.h"

#define FILE_BYTES (256 * KIB)

static int open_folder(const char *id)
{
	struct error ignored;

	return storage_open_folder(PATH_SANDBOXES, id, &ignored);
}

void net_log_append(const char *id, const char *lines, size_t len)
{
	struct error ignored;
	autoclose int folder = open_folder(id);
	autoclose int fd =
		storage_open_file(folder, FILE_NET_LOG, O_WRONLY | O_CREAT | O_APPEND, &ignored);

	if (fd >= 0 && write_full(fd, lines, len) == 0 && file_size(fd) > (int64_t)FILE_BYTES)
		renameat(folder, FILE_NET_LOG, folder, FILE_EARLIER_NET_LOG);
}

void net_log_remove(const char *id)
{
	autoclose int folder = open_folder(id);

	unlinkat(folder, FILE_NET_LOG, 0);
	unlinkat(folder, FILE_EARLIER_NET_LOG, 0);
}

json_t *net_log_list(const char *id)
{
	autoclose int folder = open_folder(id);
	autobuffer struct buffer lines = { 0 };

	read_file_at(folder, FILE_EARLIER_NET_LOG, &lines, 4 * FILE_BYTES);
	read_file_at(folder, FILE_NET_LOG, &lines, 4 * FILE_BYTES);
	return net_log_read(buffer_text(&lines), lines.len);
}
