#include "api/node/disks/volume_disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "api/node/disks/storage.h"
#include "api/node/parts.h"

#define LOCK_WAIT_MS 120000
#define LOCK_POLL_US 2000

bool volume_disk_is_dirty(int folder)
{
	return faccessat(folder, FILE_DIRTY, F_OK, 0) == 0;
}

static int mark_dirty(int folder, struct error *err)
{
	autoclose int fd = storage_open_file(folder, FILE_DIRTY, O_WRONLY | O_CREAT, err);

	return MIN(fd, 0);
}

int volume_disk_open(int folder, bool is_written, const atomic_bool *gives_up, struct error *err)
{
	autoclose int fd =
		storage_open_file(folder, FILE_DISK, is_written ? O_RDWR : O_RDONLY, err);
	uint64_t deadline = clock_deadline(LOCK_WAIT_MS);

	if (fd < 0)
		return -1;
	for (; flock(fd, (is_written ? LOCK_EX : LOCK_SH) | LOCK_NB) < 0; usleep(LOCK_POLL_US)) {
		if (errno != EWOULDBLOCK)
			return error_set(err, errno, "lock a volume");
		if (!clock_ms_until(deadline) || (gives_up && *gives_up))
			return fault_set(
				err, FAULT_CONFLICT,
				"the volume is still in use after 2 minutes; try again later");
	}
	return is_written && mark_dirty(folder, err) < 0 ? -1 : take_fd(&fd);
}

static int write_blank(struct node *node, int folder, uint64_t size, struct error *err)
{
	autoclose int disk = storage_open_file(folder, FILE_DISK, O_RDWR | O_CREAT | O_EXCL, err);
	autofree char *bytes = xasprintf("%" PRIu64, size);
	struct program_run run = { node->host->image_program_fd,
				   (char *[]){ "sbx-image", "blank", "--max-bytes", bytes, NULL },
				   "",
				   { -1, disk, -1 } };
	autojson json_t *result =
		disk < 0 ? NULL : program_run(node, &run, &(struct program_watch){ 0 }, err);

	return result ? 0 : -1;
}

/* Its first writer grows the filesystem. */
static int write_copy(const char *original, int folder, uint64_t size, struct error *err)
{
	autoclose int from = -1, source = -1, disk = -1;

	if ((from = storage_open_folder(PATH_VOLUMES, original, err)) < 0 ||
	    (source = volume_disk_open(from, false, NULL, err)) < 0 ||
	    (disk = storage_clone(source, folder, FILE_DISK, err)) < 0)
		return -1;
	if (ftruncate(disk, size) < 0)
		return error_set(err, errno, "size the volume");
	return volume_disk_is_dirty(from) ? mark_dirty(folder, err) : 0;
}

int volume_make(struct node *node, const char *id, const char *original, uint64_t size_mib,
		struct error *err)
{
	autoclose int folder =
		storage_require_room(err) ?: storage_create_folder(PATH_VOLUMES, id, err);

	if (folder < 0 || (original ? write_copy(original, folder, size_mib * MIB, err)
				    : write_blank(node, folder, size_mib * MIB, err)) < 0)
		return -1;
	return storage_sync_folder(folder, err);
}
