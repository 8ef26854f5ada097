#include <fcntl.h>
#include <limits.h>

#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/parts.h"
#include "api/node/vm/launch.h"
#include "api/node/vm/machine.h"
#include "lib/base/printable.h"

#define MESSAGE_MAX 800

static int on_frame(void *context, const struct wire_frame *frame, struct error *err)
{
	struct scrub_order *order = context;
	struct wire_field path = wire_get(frame, WIRE_TAG_PATH);
	struct wire_field message = wire_get(frame, WIRE_TAG_MESSAGE);
	json_t *what =
		json_array_get(order->telltales->labels, wire_get_number(frame, WIRE_TAG_LABEL));

	/* It is about one of the owner's choices. */
	if (frame->type == WIRE_ERROR && wire_get_number(frame, WIRE_TAG_REASON) == WIRE_INVALID &&
	    !wire_get_number(frame, WIRE_TAG_ERRNO)) {
		autofree char *text = printable_bytes(message.data, MIN(message.len, MESSAGE_MAX));

		return fault_set(err, FAULT_INVALID, "%s", text);
	}
	if (frame->type == WIRE_ERROR || frame->type == WIRE_OK)
		return 0;
	if (frame->type != WIRE_ITEM || !what || !path.len || path.len > PATH_MAX ||
	    json_array_size(order->finds) > TELLTALE_FINDS_MAX)
		return error_set(err, 0, "its agent sent a frame that makes no sense");
	return json_array_append_new(
		order->finds,
		json_pack("{so sO}", "path", json_from_bytes(path.data, path.len), "what", what));
}

static int copy_in_vm(struct machine *machine, struct scrub_order *order, struct error *err)
{
	autoclose int own = -1, snapshot = -1, original = -1, source = -1, target = -1, result = -1;
	autobuffer struct buffer fields = { 0 };

	if (launch_prepare_disk(machine, err) < 0 ||
	    (own = machine_open_folder(machine, err)) < 0 ||
	    (snapshot = storage_open_folder(PATH_SNAPSHOTS, order->snapshot_id, err)) < 0 ||
	    (original = storage_open_file(snapshot, FILE_DISK, O_RDONLY, err)) < 0 ||
	    (source = storage_clone(original, own, "source", err)) < 0 ||
	    (target = storage_clone(machine->node->host->kit.base_image_fd, own, "target", err)) <
		    0)
		return -1;
	if (ftruncate(target, order->disk_mib * MIB) < 0)
		return error_set(err, errno, "size the disk");
	machine->more_disks = (struct fd_list){ 2, { source, target } };
	wire_put(&fields, WIRE_TAG_ENTROPY, order->telltales->salt, TELLTALE_SALT_SIZE);
	buffer_append(&fields, buffer_text(order->choices), order->choices->len);
	if (machine_boot(machine, err) < 0 ||
	    agent_scrub(machine->id, &fields, &order->telltales->all,
			&(struct agent_listener){ on_frame, order }, err) < 0)
		return -1;
	if (json_array_size(order->finds))
		return error_set(err, 0, "files hold secrets");
	if ((result = storage_create_folder(PATH_SNAPSHOTS, order->result_id, err)) < 0)
		return -1;
	return storage_publish(target, result, FILE_DISK, err);
}

int launch_scrub(struct machine *machine, struct scrub_order *order, struct error *err)
{
	int result = storage_require_room(err) ?: copy_in_vm(machine, order, err);

	launch_destroy(machine);
	return result;
}
