#include "api/node/vm/capture.h"

#include <fcntl.h>

#include "api/model/paths.h"
#include "api/node/disks/saved.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/vm/disk_copy.h"
#include "api/node/vm/machine.h"

/* Files with no name. The monitor could keep them open, so what we keep are copies. */
struct written {
	int state, memory;
	bool is_layer;
};

static void close_written(struct written *written)
{
	close_fd(&written->state);
	close_fd(&written->memory);
}

#define autowritten __attribute__((cleanup(close_written)))

static int open_files(int own, struct written *written, struct error *err)
{
	unsigned mapped = saved_count(own, FILE_MAPPED);

	written->is_layer = mapped && mapped < SAVED_MEMORY_FILES_MAX;
	if ((written->state = storage_open_file(own, ".", O_TMPFILE | O_RDWR, err)) < 0 ||
	    (written->memory = storage_open_file(own, ".", O_TMPFILE | O_RDWR, err)) < 0)
		return -1;
	return 0;
}

static int keep(const struct written *written, int own, int folder, bool durable, struct error *err)
{
	int below = written->is_layer ? saved_link(own, FILE_MAPPED, folder, FILE_MEMORY, err) : 0;

	if (below < 0)
		return -1;

	autofree char *name = saved_name(FILE_MEMORY, below);
	autoclose int memory = (durable ? storage_clone : storage_clone_warm)(written->memory,
									      folder, name, err),
		      state = -1;

	if (memory < 0)
		return -1;
	if (durable)
		return storage_sync_folder(folder, err)
			       ?: storage_publish(written->state, folder, FILE_STATE, err);
	state = storage_clone_warm(written->state, folder, FILE_STATE, err);
	return state < 0 ? -1 : 0;
}

int capture_in_place(const struct machine *machine, struct error *err)
{
	autowritten struct written written = { -1, -1, false };
	autoclose int own = machine_open_folder(machine, err);
	struct error ignored;

	if (own >= 0 && open_files(own, &written, err) == 0 && machine_pause(machine, err) == 0 &&
	    machine_write_memory(machine, written.is_layer, written.state, written.memory, err) ==
		    0 &&
	    keep(&written, own, own, true, err) == 0)
		return 0;
	saved_drop_memory(own, &ignored);
	return -1;
}

/* Without a draft, the pause is only longer. */
static int draft_memory(const struct machine *machine, int own, struct written *written,
			struct error *err)
{
	if (machine_draft_memory(machine, written->memory, err) == 0)
		return 0;
	if (err->code == ETIMEDOUT)
		return -1;
	close_written(written);
	return open_files(own, written, err);
}

/* All that takes time and can be done while the guest runs. */
static int prepare(struct disk_copy *disk, int own, bool is_paused, enum capture_kind kind,
		   struct written *written, struct error *err)
{
	const struct machine *machine = disk->machine;

	/* A paused guest's commands are frozen, so only its kernel and its agent run. */
	if (is_paused && machine_resume(machine, err) < 0)
		return -1;
	/* The disk alone must do, should the memory be unusable one day. */
	if (kind != CAPTURE_FORK && agent_ask(machine->id, WIRE_SYNC, err) < 0)
		return -1;
	if (is_paused)
		return 0;
	if (disk_copy_advance(disk, err) < 0 ||
	    (kind != CAPTURE_DISK && draft_memory(machine, own, written, err) < 0))
		return -1;
	return disk_copy_advance(disk, err);
}

static int copy_while_paused(struct disk_copy *disk, enum capture_kind kind,
			     const struct written *written, struct error *err)
{
	const struct machine *machine = disk->machine;

	if ((kind != CAPTURE_DISK && agent_ask(machine->id, WIRE_FREEZE, err) < 0) ||
	    machine_pause(machine, err) < 0 ||
	    (kind != CAPTURE_DISK &&
	     machine_write_memory(machine, written->is_layer, written->state, written->memory,
				  err) < 0))
		return -1;
	return disk_copy_finish(disk, err);
}

int capture_copy(const struct machine *machine, bool is_paused, enum capture_kind kind, int folder,
		 struct error *err)
{
	autowritten struct written written = { -1, -1, false };
	autoclose int own = -1, disk = -1;
	struct error later;

	if ((own = machine_open_folder(machine, err)) < 0 ||
	    (disk = storage_open_file(own, FILE_DISK, O_RDONLY, err)) < 0 ||
	    open_files(own, &written, err) < 0)
		return -1;

	__attribute__((cleanup(disk_copy_close))) struct disk_copy copy = { machine, disk, folder,
									    -1 };
	int result = prepare(&copy, own, is_paused, kind, &written, err)
			     ?: copy_while_paused(&copy, kind, &written, err);

	if (result < 0)
		close_written(&written); /* they may be what has filled the storage */
	if (machine_go_on(machine, is_paused, result < 0 ? &later : err) < 0 || result < 0 ||
	    saved_link_boot_files(own, folder, err) < 0)
		return -1;
	if (kind == CAPTURE_DISK)
		return storage_sync_folder(folder, err);
	return keep(&written, own, folder, kind != CAPTURE_FORK, err);
}
