#include "api/node/vm/template_build.h"

#include <fcntl.h>
#include <poll.h>

#include "api/node/disks/saved.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/parts.h"
#include "api/node/vm/capture.h"
#include "api/node/vm/launch.h"
#include "api/node/vm/learnt.h"
#include "api/node/vm/machine.h"
#include "api/node/vm/rehearsal.h"
#include "api/node/vm/server.h"
#include "api/node/vm/start_message.h"

/* Linux reports a part of its free memory every 2 seconds. */
#define REPORT_WAIT_MS 2500
#define REPORT_WAITS_MAX 16

/* Or each copy would make these reports, and get copies of all the pages that they change. */
static void await_free_page_reports(const struct machine *builder)
{
	uint64_t reports = machine_count_free_page_reports(builder), before;

	for (unsigned waits = 0; waits < REPORT_WAITS_MAX; waits++) {
		wait_for_fd(builder->pidfd, POLLIN, clock_deadline(REPORT_WAIT_MS));
		before = reports;
		if ((reports = machine_count_free_page_reports(builder)) == before)
			return;
	}
}

/* Nobody waits for a template that has learnt something, so it can take its time. */
static int preload(const struct machine *builder, int folder, const struct buffer *learnt,
		   struct error *err)
{
	if (!learnt->len)
		return 0;
	if (agent_preload(builder->id, learnt, err) < 0)
		return -1;
	await_free_page_reports(builder);
	return learnt_save(folder, learnt, err);
}

/* With nothing of any sandbox's. Its copies' start messages thaw it. */
static int start_server(struct machine *builder, struct error *err)
{
	struct sandbox_row row = { .name = "sandbox", .spec = *builder->spec };

	if (!spec_has_server(builder->spec))
		return 0;
	sandbox_row_draw_identity(&row);
	memcpy(row.id, builder->id, MACHINE_ID_SIZE);
	row.spec.no_env = true;
	return agent_start(builder, &row, true, err)
		       ?: server_await(builder, err) ?: agent_ask(builder->id, WIRE_FREEZE, err);
}

static int boot(struct machine *builder, const struct buffer *learnt, struct error *err)
{
	bool has_ipv6 =
		builder->node->net.facts.ipv6.family && !builder->spec->lacks_network_device;
	autoclose int folder = -1;

	if (launch_prepare_disk(builder, err) < 0 ||
	    (folder = machine_open_folder(builder, err)) < 0 || machine_boot(builder, err) < 0 ||
	    (has_ipv6 && agent_ask(builder->id, WIRE_RAISE_FIREWALL, err) < 0))
		return -1;
	return preload(builder, folder, learnt, err) ?: start_server(builder, err);
}

static int restore_and_grow(struct machine *builder, const char *smaller, struct error *err)
{
	uint64_t size = builder->spec->disk_mib * MIB;
	autoclose int source = -1, folder = -1, old_disk = -1, disk = -1;

	if ((source = storage_open_folder(PATH_TEMPLATES, smaller, err)) < 0 ||
	    (folder = machine_create_folder(builder, err)) < 0 ||
	    (old_disk = storage_open_file(source, FILE_DISK, O_RDONLY, err)) < 0 ||
	    (disk = storage_clone(old_disk, folder, FILE_DISK, err)) < 0 ||
	    saved_link_boot_files(source, folder, err) < 0 ||
	    (faccessat(source, FILE_LEARNT, F_OK, 0) == 0 &&
	     storage_link(source, FILE_LEARNT, folder, FILE_LEARNT, err) < 0))
		return -1;
	if (ftruncate(disk, size) < 0)
		return error_set(err, errno, "size the disk");
	unlinkat(folder, FILE_WORKING_SET, 0); /* it gets its own */
	return machine_load(builder, source, true, err) ?: agent_grow_disk(builder->id, size, err);
}

static int save(struct machine *builder, struct error *err)
{
	autoclose int folder = machine_open_folder(builder, err), disk = -1;

	if (folder < 0 || agent_ask(builder->id, WIRE_SYNC, err) < 0 ||
	    capture_in_place(builder, err) < 0)
		return -1;
	/* Onto an inode that no monitor has ever held. */
	if ((disk = storage_open_file(folder, FILE_DISK, O_RDONLY, err)) < 0 ||
	    storage_publish(disk, folder, FILE_DISK, err) < 0)
		return -1;
	unlinkat(folder, FILE_CONSOLE, 0);
	return 0;
}

/* result tells whether its guest is ready to be saved. */
static int finish(struct machine *builder, const char *name, int result, struct error *err)
{
	autofree char *from = xasprintf(PATH_SANDBOXES "/%s", builder->id);
	autofree char *to = xasprintf(PATH_TEMPLATES "/%s", name);
	result = result ?: save(builder, err);

	if (result < 0 && err->code == ECONNRESET)
		machine_explain(builder, err);

	machine_end(builder);
	storage_remove_folder(PATH_TEMPLATES, name);
	if (result == 0 && rename(from, to) < 0)
		result = error_set(err, errno, "save the template");
	storage_remove_folder(PATH_SANDBOXES, builder->id);

	autoclose int folder = result ?: storage_open_folder(PATH_TEMPLATES, name, err);

	if (folder >= 0)
		rehearse_start(builder, folder);
	return result;
}

int template_build(struct machine *builder, const char *name, const struct buffer *learnt,
		   struct error *err)
{
	return finish(builder, name, boot(builder, learnt, err), err);
}

int template_grow(struct machine *builder, const char *name, const char *smaller, struct error *err)
{
	return finish(builder, name, restore_and_grow(builder, smaller, err), err);
}
