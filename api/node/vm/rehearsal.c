#include "api/node/vm/rehearsal.h"

#include <fcntl.h>

#include "api/model/paths.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/vm/launch.h"
#include "api/node/vm/machine.h"
#include "lib/base/log.h"

static int start_copy(struct machine *machine, int folder, struct error *err)
{
	struct sandbox_row row = { .spec = *machine->spec, .ephemeral = true };

	const struct sandbox_spec *own = machine->spec;
	autojson json_t *volumes = row.spec.volumes = json_deep_copy(own->volumes);

	for (size_t i = 0; i < json_array_size(volumes); i++)
		json_object_set_new(json_array_get(volumes, i), "path",
				    json_sprintf("/mnt/%zu", i));
	sandbox_row_draw_identity(&row);
	memcpy(row.id, machine->id, MACHINE_ID_SIZE);
	machine->records_working_set = true;
	machine->spec = &row.spec;

	int result = launch_copy_of(machine, &row, folder, err);

	machine->spec = own;
	return result;
}

static int record(struct machine *machine, int folder, struct error *err)
{
	autoclose int fd = storage_open_file(folder, ".", O_TMPFILE | O_RDWR, err);

	if (fd < 0 || start_copy(machine, folder, err) < 0 ||
	    agent_try_command(machine->id, err) < 0 ||
	    machine_write_working_set(machine, fd, err) < 0)
		return -1;
	return storage_publish(fd, folder, FILE_WORKING_SET, err);
}

void rehearse_start(struct machine *machine, int folder)
{
	struct error err;

	if (record(machine, folder, &err) < 0)
		log_line("a template has no working set: %s", err.text);
	launch_destroy(machine);
}
