#include "api/node/vm/volume_drives.h"

#include <sys/file.h>

#include "api/node/disks/storage.h"
#include "api/node/disks/volume_disk.h"
#include "api/node/guest/agent_call.h"
#include "api/node/programs/egress_client.h"
#include "api/node/vm/machine.h"
#include "lib/base/clone_file.h"

#define PLACEHOLDER_SIZE (4 * KIB)
/* The smallest that a volume can be. A guest that has heard of that size has heard of the real one.
 */
#define SIZE_MIN (128 * MIB)
#define RELEASE_TIMEOUT_MS 60000

static bool is_written(const json_t *volume)
{
	return !flag_or(volume, "readOnly", false);
}

/* A rehearsal mounts a filesystem, so that the pages which that takes are in the working set. */
static int open_placeholder(const struct machine *machine, const json_t *volume, struct error *err)
{
	autoclose int fd = storage_open_scratch(err);

	if (fd >= 0 &&
	    (given(volume, "path") ? clone_file(machine->node->host->kit.base_image_fd, fd)
				   : ftruncate(fd, PLACEHOLDER_SIZE)) < 0)
		return error_set(err, errno, "make a placeholder for a volume");
	return take_fd(&fd);
}

/* A throw-away guest mounts it and releases it. Readers that start together take turns here. */
static int replay_journal(struct node *node, int folder, const char *id, struct error *err)
{
	struct errand errand;
	int result = 0;

	flock(folder, LOCK_EX);
	if (volume_disk_is_dirty(folder)) {
		errand_init(&errand, node);
		json_array_append_new(errand.spec.volumes,
				      json_pack("{ss ss}", "id", id, "path", WIRE_OWN_VOLUME));

		struct sandbox_row row = { .spec = errand.spec, .ephemeral = true };

		sandbox_row_draw_identity(&row);
		memcpy(row.id, errand.id, MACHINE_ID_SIZE);
		result = launch_cold(&errand.machine, &row, err);
		launch_destroy(&errand.machine);
		errand_free(&errand);
	}
	flock(folder, LOCK_UN);
	return result < 0 ? error_prefix(err, "recover it from its last writer's end") : 0;
}

static int open_volume(struct machine *machine, const json_t *volume, struct error *err)
{
	const char *id = text_field(volume, "id");
	autoclose int folder = storage_open_folder(PATH_VOLUMES, id, err), fd = -1;

	if (folder < 0 ||
	    (fd = volume_disk_open(folder, is_written(volume), &machine->is_killed, err)) < 0)
		return -1;
	if (is_written(volume) || !volume_disk_is_dirty(folder))
		return take_fd(&fd);
	close_fd(&fd);
	return replay_journal(machine->node, folder, id, err)
		       ?: volume_disk_open(folder, false, &machine->is_killed, err);
}

int volume_drives_open(struct machine *machine, struct descriptors *fds, struct error *err)
{
	json_t *volume;
	size_t i;

	json_array_foreach(machine->spec->volumes, i, volume) {
		autofree char *role = xasprintf("drive:" VOLUME_DRIVE, i);
		int fd = given(volume, "id") ? open_volume(machine, volume, err)
					     : open_placeholder(machine, volume, err);

		if (fd < 0 || descriptors_add(fds, fd, role, err) < 0)
			return error_prefix(err, "the volume %s", text_field(volume, "name"));
	}
	return 0;
}

void volume_drives_put(struct buffer *fields, const struct machine *machine)
{
	char first = *machine->spec->kernel ? 'b' : 'c'; /* after the root and the modules */
	json_t *volume;
	size_t i;

	json_array_foreach(machine->spec->volumes, i, volume) {
		autofree char *device = xasprintf("/dev/vd%c", (char)(first + i));
		autobuffer struct buffer frame = { 0 };

		wire_begin(&frame, WIRE_ITEM);
		wire_put_text(&frame, WIRE_TAG_TARGET, device);
		wire_put_text(&frame, WIRE_TAG_PATH, given_text(volume, "path"));
		wire_put_number(&frame, WIRE_TAG_READ_ONLY, !is_written(volume));
		wire_put_number(&frame, WIRE_TAG_SIZE, SIZE_MIN);
		if (given(volume, "owner"))
			wire_put_text(&frame, WIRE_TAG_USER, text_field(volume, "owner"));
		wire_end(&frame, 0);
		wire_put(fields, WIRE_TAG_VOLUME, frame.data, frame.len);
	}
}

/* It may take its time over this, and so must not reach anything meanwhile. */
static void cut_off(struct machine *machine)
{
	struct sandbox_spec closed;
	struct error ignored;

	spec_init(&closed);
	closed.network.mode = NET_NONE;
	closed.lacks_network_device = machine->spec->lacks_network_device;
	machine_apply_policy(machine, &closed, NULL, 0, &ignored);
	if (atomic_exchange(&machine->has_tap, false))
		egress_client_forget(machine);
	spec_free(&closed);
}

void volume_drives_release(struct machine *machine)
{
	struct error err;
	json_t *volume;
	size_t i;

	if (!spec_writes_volume(machine->spec) || machine->is_killed ||
	    machine_find(machine, &err) < 0)
		return;
	cut_off(machine);
	if (machine_resume(machine, &err) < 0 ||
	    agent_converse(machine->id, WIRE_RELEASE_VOLUMES, NULL, NULL, NULL, RELEASE_TIMEOUT_MS,
			   &err) < 0) {
		log_line("sandbox %s: its volumes may lack its latest writes: %s", machine->id,
			 err.text);
		return;
	}
	json_array_foreach(machine->spec->volumes, i, volume) {
		autofree char *mark =
			xasprintf(PATH_VOLUMES "/%s/" FILE_DIRTY, text_field(volume, "id"));

		if (is_written(volume))
			unlink(mark);
	}
}
