#include "api/sandbox/rehearsal.h"

#include <fcntl.h>

#include "api/model/paths.h"
#include "api/sandbox/agent_call.h"
#include "api/sandbox/launch.h"
#include "api/store/pool.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"

static int start_copy(struct machine *machine, int folder, struct error *err)
{
	struct sandbox_row row = { .spec = *machine->spec, .ephemeral = true };

	memcpy(row.id, machine->id, MACHINE_ID_SIZE);
	sandbox_row_draw_identity(&row);
	machine->records_working_set = true;
	return launch_copy_of(machine, &row, folder, err);
}

static int record(struct machine *machine, int folder, struct error *err)
{
	autoclose int fd = pool_open_file(folder, ".", O_TMPFILE | O_RDWR, err);

	if (fd < 0 || start_copy(machine, folder, err) < 0 ||
	    agent_try_command(machine->id, err) < 0 ||
	    machine_write_working_set(machine, fd, err) < 0)
		return -1;
	return pool_publish(fd, folder, FILE_WORKING_SET, err);
}

void rehearse_start(struct machine *machine, int folder)
{
	struct error err;

	if (record(machine, folder, &err) < 0)
		log_line("a template has no working set: %s", err.text);
	launch_destroy(machine);
}
