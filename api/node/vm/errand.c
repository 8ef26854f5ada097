#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "api/node/disks/oci_archive.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/parts.h"
#include "api/node/vm/launch.h"
#include "api/node/vm/machine.h"
#include "lib/base/printable.h"

#define MESSAGE_MAX 800
#define ERRAND_TIMEOUT_MS 3600000

struct hearing {
	struct disk_search *search;
	uint64_t archive_size;
};

void errand_init(struct errand *errand, struct node *node)
{
	random_hex(errand->id, MACHINE_ID_DIGITS);
	spec_init(&errand->spec);
	errand->spec.network.mode = NET_NONE;
	errand->spec.lacks_network_device = errand->spec.no_env = true;
	errand->spec.disk_mib = ALIGN_UP(node->host->kit.base_image_bytes, MIB) / MIB;
	errand->machine = (struct machine){ node, errand->id, &errand->spec, .pidfd = -1 };
}

void errand_free(struct errand *errand)
{
	spec_free(&errand->spec);
}

static int on_frame(void *context, const struct wire_frame *frame, struct error *err)
{
	struct hearing *hearing = context;
	struct disk_search *search = hearing->search;
	struct wire_field path = wire_get(frame, WIRE_TAG_PATH);
	struct wire_field message = wire_get(frame, WIRE_TAG_MESSAGE);
	json_t *what =
		json_array_get(search->telltales->labels, wire_get_number(frame, WIRE_TAG_LABEL));

	/* It is about one of the owner's choices, or files. */
	if (frame->type == WIRE_ERROR && wire_get_number(frame, WIRE_TAG_REASON) == WIRE_INVALID &&
	    !wire_get_number(frame, WIRE_TAG_ERRNO)) {
		autofree char *text = printable_bytes(message.data, MIN(message.len, MESSAGE_MAX));

		return fault_set(err, FAULT_INVALID, "%s", text);
	}
	if (frame->type == WIRE_ERROR || frame->type == WIRE_OK)
		return 0;
	if (frame->type == WIRE_ITEM && !hearing->archive_size &&
	    (hearing->archive_size = wire_get_number(frame, WIRE_TAG_SIZE)))
		return 0;
	if (frame->type != WIRE_ITEM || !what || !path.len || path.len > PATH_MAX ||
	    json_array_size(search->finds) > TELLTALE_FINDS_MAX)
		return error_set(err, 0, "its agent sent a frame that makes no sense");
	return json_array_append_new(
		search->finds,
		json_pack("{so sO}", "path", json_from_bytes(path.data, path.len), "what", what));
}

/* Gives a copy in the machine's folder, which it makes. Mounting it may replay its journal. */
static int copy_source(struct machine *machine, const struct disk_search *search, struct error *err)
{
	autoclose int own = -1, folder = -1, original = -1;

	if (storage_require_room(err) < 0 || launch_prepare_disk(machine, err) < 0 ||
	    (own = machine_open_folder(machine, err)) < 0)
		return -1;
	if (text_equal(search->id, BASE_IMAGE))
		return storage_clone(machine->node->host->kit.base_image_fd, own, "source", err);
	if ((folder = storage_open_folder(search->parent, search->id, err)) < 0 ||
	    (original = storage_open_file(folder, FILE_DISK, O_RDONLY, err)) < 0)
		return -1;
	return storage_clone(original, own, "source", err);
}

static int work_in_guest(struct machine *machine, enum wire_type type, struct hearing *hearing,
			 struct error *err)
{
	const struct disk_search *search = hearing->search;
	autobuffer struct buffer fields = { 0 };

	wire_put(&fields, WIRE_TAG_ENTROPY, search->telltales->salt, TELLTALE_SALT_SIZE);
	wire_put_number(&fields, WIRE_TAG_OFFSET, OCI_ARCHIVE_LAYER_OFFSET);
	buffer_append(&fields, buffer_text(search->choices), search->choices->len);
	if (machine_boot(machine, err) < 0 ||
	    agent_converse(machine->id, type, &fields, &search->telltales->all,
			   &(struct agent_listener){ on_frame, hearing }, ERRAND_TIMEOUT_MS,
			   err) < 0)
		return storage_require_room(err) ?: -1;
	return json_array_size(search->finds) ? error_set(err, 0, "files hold secrets") : 0;
}

static int scrub(struct machine *machine, struct disk_search *search, const char *result_id,
		 uint64_t disk_mib, struct error *err)
{
	autoclose int own = -1, source = -1, target = -1, result = -1;

	if ((source = copy_source(machine, search, err)) < 0 ||
	    (own = machine_open_folder(machine, err)) < 0 ||
	    (target = storage_clone(machine->node->host->kit.base_image_fd, own, "target", err)) <
		    0)
		return -1;
	if (ftruncate(target, disk_mib * MIB) < 0)
		return error_set(err, errno, "size the disk");
	machine->more_disks = (struct fd_list){ 2, { source, target } };
	if (work_in_guest(machine, WIRE_SCRUB, &(struct hearing){ .search = search }, err) < 0 ||
	    (result = storage_create_folder(PATH_SNAPSHOTS, result_id, err)) < 0)
		return -1;
	return storage_publish(target, result, FILE_DISK, err);
}

int errand_scrub(struct errand *errand, struct disk_search *search, const char *result_id,
		 uint64_t disk_mib, struct error *err)
{
	int result = scrub(&errand->machine, search, result_id, disk_mib, err);

	launch_destroy(&errand->machine);
	return result;
}

/* Gives the drive that has the layer. */
static int write_layer(struct machine *machine, struct hearing *hearing, struct error *err)
{
	autoclose int source = -1, target = -1;
	struct stat st;

	if ((source = copy_source(machine, hearing->search, err)) < 0 ||
	    (target = storage_open_scratch(err)) < 0)
		return -1;
	if (fstat(source, &st) < 0 || ftruncate(target, 2 * st.st_size + GIB) < 0)
		return error_set(err, errno, "size the archive");
	if (storage_free_bytes() < (uint64_t)st.st_blocks * 512)
		return error_set(err, ENOSPC, "copy the disk's %" PRIu64 " MiB of files",
				 (uint64_t)st.st_blocks * 512 / MIB);
	machine->more_disks = (struct fd_list){ 2, { source, target } };
	if (work_in_guest(machine, WIRE_ARCHIVE_DISK, hearing, err) < 0)
		return -1;
	if (!hearing->archive_size || hearing->archive_size > 2 * (uint64_t)st.st_size + GIB)
		return error_set(err, 0, "its agent gave a size that makes no sense");
	return take_fd(&target);
}

int errand_archive(struct errand *errand, struct disk_search *search, const json_t *settings,
		   struct error *err)
{
	struct hearing hearing = { .search = search };
	autoclose int archive = write_layer(&errand->machine, &hearing, err);

	launch_destroy(&errand->machine);
	if (archive < 0 || oci_archive_finish(archive, hearing.archive_size, settings, err) < 0)
		return -1;
	return take_fd(&archive);
}
