#include "api/sandbox/launch.h"

#include <fcntl.h>

#include "api/sandbox/agent_call.h"
#include "api/store/paths.h"
#include "api/store/pool.h"
#include "lib/cleanup.h"
#include "lib/log.h"

void launch_destroy(struct machine *machine)
{
	machine_end(machine);
	pool_remove_folder(PATH_SANDBOXES, machine->id);
}

static int create_disk(const struct machine *machine, const struct sandbox_row *row, int source_fd,
		       struct error *err)
{
	autoclose int folder = -1, disk = -1;

	if ((folder = pool_create_folder(PATH_SANDBOXES, machine->id, err)) < 0 ||
	    (disk = pool_clone(source_fd, folder, FILE_DISK, err)) < 0)
		return -1;
	/* One that is about to be acknowledged must have a disk after a power cut, too. */
	if (!row->ephemeral && (fsync(disk) < 0 || fsync(folder) < 0))
		return error_set(err, errno, "sync the sandbox's disk");
	return 0;
}

static int start_or_destroy(struct machine *machine, const struct sandbox_row *row, bool is_up,
			    struct error *err)
{
	if (is_up && agent_start(row, err) == 0)
		return 0;
	if (!row->cold) /* a boot has said so already */
		machine_explain(machine, err);
	launch_destroy(machine);
	return -1;
}

int launch_from_template(struct machine *machine, const struct sandbox_row *row,
			 const char *template, struct error *err)
{
	autoclose int folder = -1, disk = -1, state = -1, memory = -1;
	bool is_up = (folder = pool_open_folder(PATH_TEMPLATES, template, err)) >= 0 &&
		     (disk = pool_open_file(folder, FILE_DISK, O_RDONLY, err)) >= 0 &&
		     (state = pool_open_file(folder, FILE_STATE, O_RDONLY, err)) >= 0 &&
		     (memory = pool_open_file(folder, FILE_MEMORY, O_RDONLY, err)) >= 0 &&
		     create_disk(machine, row, disk, err) == 0 &&
		     machine_restore(machine, state, memory, err) == 0;

	return start_or_destroy(machine, row, is_up, err);
}

/* A copy of its own, so that it can boot again whatever becomes of the original. */
static int copy_kernel(const struct machine *machine, const char *name, struct error *err)
{
	autoclose int kernels = -1, kernel = -1, folder = -1;

	if (!*name)
		return 0;
	if ((kernels = pool_open_folder(PATH_KERNELS, ".", err)) < 0 ||
	    (kernel = pool_open_file(kernels, name, O_RDONLY, err)) < 0 ||
	    (folder = pool_open_folder(PATH_SANDBOXES, machine->id, err)) < 0)
		return -1;
	return pool_publish(kernel, folder, FILE_KERNEL, err);
}

int launch_cold(struct machine *machine, const struct sandbox_row *row, struct error *err)
{
	bool is_up = create_disk(machine, row, machine->host->kit->base_image_fd, err) == 0 &&
		     copy_kernel(machine, row->options.kernel, err) == 0 &&
		     machine_boot(machine, err) == 0;

	return start_or_destroy(machine, row, is_up, err);
}

static int restore_saved(struct machine *machine, struct error *err)
{
	autoclose int folder = pool_open_folder(PATH_SANDBOXES, machine->id, err);

	if (folder < 0)
		return -1;

	autoclose int memory = pool_open_file(folder, FILE_MEMORY, O_RDONLY, err);
	autoclose int state = pool_open_file(folder, FILE_STATE, O_RDONLY, err);

	/* They are good only with the disk as it is now, so they must never be found again. */
	unlinkat(folder, FILE_STATE, 0);
	unlinkat(folder, FILE_MEMORY, 0);
	if (fsync(folder) < 0)
		return error_set(err, errno, "sync the sandbox's folder");
	if (state < 0 || memory < 0)
		return error_set(err, 0, "its memory was not saved");
	return machine_restore(machine, state, memory, err);
}

int launch_again(struct machine *machine, const struct sandbox_row *row, enum relaunch *how,
		 struct error *err)
{
	*how = RELAUNCH_ADOPTED;
	/* Repeated for one that is adopted, in case the last daemon died just before sending it. */
	if (machine_adopt(machine, err) == 0) {
		if (agent_start(row, err) < 0)
			log_line("sandbox %s: %s", row->id, err->text);
		return 0;
	}
	machine_end(machine);
	*how = RELAUNCH_RESTORED;
	if (restore_saved(machine, err) == 0 && agent_start(row, err) == 0)
		return 0;
	log_line("sandbox %s boots from its disk: %s", row->id, err->text);
	*how = RELAUNCH_BOOTED;
	machine_end(machine);
	if (machine_boot(machine, err) == 0 && agent_start(row, err) == 0)
		return 0;
	machine_end(machine);
	return -1;
}

int launch_suspend(struct machine *machine, struct error *err)
{
	/* So that the disk alone is up to date, should the memory turn out to be unusable. */
	agent_sync(machine->id, err);

	int result = machine_save(machine, err);

	machine_end(machine);
	return result;
}
