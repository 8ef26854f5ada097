#include "api/node/vm/disk_copy.h"

#include <fcntl.h>

#include "api/node/disks/storage.h"
#include "api/node/parts.h"
#include "api/node/vm/machine.h"
#include "lib/base/clone_file.h"

static int copy_all(struct disk_copy *copy, struct error *err)
{
	close_fd(&copy->fd);
	copy->fd = storage_clone(copy->source, copy->folder, FILE_DISK, err);
	return MIN(copy->fd, 0);
}

/* Gives 1 if it is up to date. A monitor that lies spoils only its own guest's copy. */
static int copy_changes(const struct disk_copy *copy, struct error *err)
{
	uint64_t size = MAX(file_size(copy->source), 0);
	autofree struct change_map *changes = machine_take_disk_changes(copy->machine, size, err);

	if (!changes)
		return err->code == ETIMEDOUT ? -1 : 0;
	for (struct disk_range range = { 0 }; change_map_next(changes, size, &range);)
		if (clone_range(copy->source, copy->fd, range.offset, range.len) < 0)
			return 0;
	return 1;
}

/* What has changed is asked for first, so that the monitor follows all that the copy may miss. */
static int begin(struct disk_copy *copy, struct error *err)
{
	autofree struct change_map *earlier =
		machine_take_disk_changes(copy->machine, MAX(file_size(copy->source), 0), err);

	if (!earlier)
		return err->code == ETIMEDOUT ? -1 : 0;
	return copy_all(copy, err);
}

int disk_copy_advance(struct disk_copy *copy, struct error *err)
{
	/* A reflink would write it back too, but the guest's disk would be locked meanwhile. */
	if (sync_file_range(copy->source, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT) < 0)
		return error_set(err, errno, "write the sandbox's disk back");
	if (!copy->machine->node->host->reflinks)
		return 0;
	if (copy->fd < 0)
		return begin(copy, err);

	int result = copy_changes(copy, err);

	if (result == 0)
		close_fd(&copy->fd);
	return MIN(result, 0);
}

int disk_copy_finish(struct disk_copy *copy, struct error *err)
{
	int result = copy->fd < 0 ? 0 : copy_changes(copy, err);

	return result ? MIN(result, 0) : copy_all(copy, err);
}
