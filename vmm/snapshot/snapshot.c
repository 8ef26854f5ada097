#include "vmm/snapshot/snapshot.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "vmm/base/record.h"
#include "vmm/config/config_json.h"
#include "vmm/memory/memory_save.h"
#include "vmm/snapshot/working_set.h"
#include "vmm/vm/arch.h"
#include "vmm/vm/generation.h"
#include "vmm/vm/vm_devices.h"

static void transfer_platform(struct vm_config *config, struct state *state)
{
	char name[sizeof(arch_name)];

	memcpy(name, arch_name, sizeof(name));
	state_value(state, name);
	state_check(state, memcmp(name, arch_name, sizeof(name)) == 0, "CPU architecture");
	state_bool(state, &config->uses_pci);
	state_bool(state, &config->has_keyboard);
}

/* Devices come first, because draining them raises interrupts that the rest must include. */
static void transfer_machine(struct vm *vm, struct state *state)
{
	vm_devices_transfer(vm, state);
	if (!state->failed)
		arch_transfer(vm, state);
}

static int sync_files(const struct vm *vm, int state_fd, int memory_fd, struct error *err)
{
	const struct vm_config *config = vm->config;

	for (unsigned i = 0; i < config->drive_count; i++) {
		const struct drive_config *drive = &config->drives[i];

		if (!drive->read_only && fdatasync(drive->disk.fd) < 0)
			return error_set(err, errno, "sync drive %s", drive->id);
	}
	if (fdatasync(memory_fd) < 0 || fdatasync(state_fd) < 0)
		return error_set(err, errno, "sync the snapshot's files");
	return 0;
}

static int write_state(struct vm *vm, struct memory_layout *layout, const struct buffer *machine,
		       int fd, struct error *err)
{
	autojson json_t *document = config_to_json(vm->config);
	autofree char *text = json_dumps(document, JSON_COMPACT);
	autobuffer struct buffer file = { 0 };
	struct state state = { .err = err };
	uint32_t len = strlen(text);

	transfer_platform(vm->config, &state);
	state_value(&state, len);
	state_bytes(&state, text, len);
	memory_layout_transfer(layout, vm->memory.size, &state);
	state_bytes(&state, machine->data, machine->len);
	record_append(&file, RECORD_STATE, state.bytes.data, state.bytes.len);
	buffer_free(&state.bytes);
	if (pwrite_full(fd, file.data, file.len, 0) < 0)
		return error_set(err, errno, "write the state file");
	return 0;
}

static int check_request(const struct vm *vm, bool as_layer, int state_fd, int memory_fd,
			 struct error *err)
{
	if (vm->running)
		return error_set(err, 0, "the VM is running; pause it first with PATCH /vm");
	/* Writing over a file that some VM has mapped would corrupt that VM. */
	if (file_size(state_fd) != 0 || (file_size(memory_fd) != 0 && !vm->memory.draft.pages))
		return error_set(
			err, 0,
			"the descriptors must be of empty regular files; that of a \"Full\" "
			"or \"Layer\" memory may also be this VM's latest draft");
	if (as_layer && !vm->memory.layout.file_count)
		return error_set(err, 0,
				 "a \"Layer\" needs a restored VM; take a \"Full\" snapshot");
	if (as_layer && vm->memory.layout.file_count == MEMORY_FILES_MAX)
		return error_set(err, 0, "this VM has %d layers already; take a \"Full\" snapshot",
				 MEMORY_LAYERS_MAX);
	return 0;
}

int snapshot_draft(struct vm *vm, int memory_fd, struct error *err)
{
	if (file_size(memory_fd) != 0)
		return error_set(err, 0, "the descriptor must be of an empty regular file");
	return memory_save_draft(&vm->memory, vm->host->pagemap_fd, memory_fd, err);
}

static int create(struct vm *vm, enum snapshot_type type, int state_fd, int memory_fd, bool sync,
		  struct error *err)
{
	static typeof(memory_save_base) *const savers[] = { memory_save_base, memory_save_layer,
							    memory_save_diff };
	bool as_layer = type == SNAPSHOT_LAYER;

	if (check_request(vm, as_layer, state_fd, memory_fd, err) < 0 || vm_drain(vm, err) < 0)
		return -1;

	struct memory_layout layout = as_layer ? vm->memory.layout : (struct memory_layout){ 0 };
	struct memory_file *file = &layout.files[layout.file_count++];
	struct state machine = { .err = err };

	/* Before the memory, since reading a vCPU's state can write to that. */
	transfer_machine(vm, &machine);

	bool failed = machine.failed ||
		      savers[type](&vm->memory, vm->host->pagemap_fd, memory_fd, file, err) < 0 ||
		      write_state(vm, &layout, &machine.bytes, state_fd, err) < 0 ||
		      (sync && sync_files(vm, state_fd, memory_fd, err) < 0);

	if (!failed && !as_layer) {
		memcpy(vm->memory.saved_id, file->id, MEMORY_ID_SIZE);
		if (vm->config->machine.tracks_dirty_pages)
			memory_note_saved(&vm->memory, vm->host->pagemap_fd);
	}
	free(file->extents);
	buffer_free(&machine.bytes);
	return failed ? -1 : 0;
}

int snapshot_create(struct vm *vm, enum snapshot_type type, int state_fd, int memory_fd, bool sync,
		    struct error *err)
{
	if (type == SNAPSHOT_DIFF || !memory_file_is_draft(&vm->memory, memory_fd))
		memory_drop_draft(&vm->memory);

	int result = create(vm, type, state_fd, memory_fd, sync, err);

	memory_drop_draft(&vm->memory);
	return result;
}

static int read_state(int fd, struct buffer *bytes, struct error *err)
{
	autobuffer struct buffer paths = { 0 };
	uint64_t offset = 0;

	if (record_read(fd, &offset, RECORD_PATHS, &paths, err) < 0)
		return -1;

	int found = record_read(fd, &offset, RECORD_STATE, bytes, err);

	if (found == 0)
		return error_set(err, 0,
				 "the state file is damaged, or is not one of sbx-vmm's; "
				 "Firecracker's snapshots cannot be loaded");
	return found;
}

struct restore {
	struct vm_config *config;
	struct descriptors *fds;
};

static int restore_section(void *context, const struct config_section *section, json_t *body,
			   struct error *err)
{
	struct restore *restore = context;
	struct config_change change = { .body = body, .fds = restore->fds, .restoring = true };

	return section->put(restore->config, &change, err);
}

static int load_config(struct state *state, struct restore *restore)
{
	uint32_t len;

	transfer_platform(restore->config, state);
	state_value(state, len);
	if (!state_check(state, len <= state->bytes.len, "configuration"))
		return -1;

	autojson json_t *document = fields_parse(state->bytes.data, len, state->err);

	buffer_consume(&state->bytes, len);
	return document ? config_walk(document, restore_section, restore, state->err) : -1;
}

static int load_memory(struct memory *memory, struct state *state, struct descriptors *fds)
{
	memory_layout_transfer(&memory->layout, memory->size, state);
	if (state->failed)
		return -1;
	for (uint32_t i = 0; i <= memory->layout.file_count; i++) {
		char name[DESCRIPTOR_NAME_SIZE] = "memory";

		if (i)
			snprintf(name, sizeof(name), "memory:%u", i);
		if ((descriptors_find(fds, name) >= 0) != (i < memory->layout.file_count))
			return error_set(state->err, 0,
					 "it needs a base memory file and %u in \"mem_layers\"",
					 memory->layout.file_count - 1);
		if (i < memory->layout.file_count &&
		    memory_map_file(memory, descriptors_take(fds, name), state->err) < 0)
			return i ? error_prefix(state->err, "memory layer %u", i)
				 : error_prefix(state->err, "the memory file");
	}
	return 0;
}

static int load_machine(struct vm *vm, struct state *state, struct descriptors *fds,
			bool records_working_set)
{
	autoworkingset struct working_set pages = { 0 };
	int pages_fd = descriptors_find(fds, "working-set");

	if (load_memory(&vm->memory, state, fds) < 0)
		return -1;
	if (pages_fd >= 0)
		working_set_begin(&pages, vm, pages_fd);
	if (records_working_set)
		working_set_watch(vm);
	else if (memory_map_fresh(&vm->memory, pages.written.items, pages.written.count,
				  state->err) < 0)
		return -1;
	if (vm_assemble(vm, state->err) < 0)
		return -1;
	transfer_machine(vm, state);
	if (!state_check(state, state->bytes.len == 0, "length") ||
	    generation_renew(vm, state->err) < 0)
		return -1;
	working_set_complete(&pages, vm);
	return 0;
}

struct vm *snapshot_load(struct vm_host *host, struct vm_config *config, struct descriptors *fds,
			 bool records_working_set, struct error *err)
{
	struct state state = { .loading = true, .err = err };
	struct restore restore = { config, fds };
	struct vm *vm = NULL;

	if (read_state(descriptors_find(fds, "snapshot"), &state.bytes, err) >= 0 &&
	    load_config(&state, &restore) == 0)
		vm = vm_new(host, config, err);
	if (vm && load_machine(vm, &state, fds, records_working_set) < 0) {
		vm_destroy(vm);
		vm = NULL;
	}
	buffer_free(&state.bytes);
	return vm;
}
