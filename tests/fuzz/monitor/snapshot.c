/*
 * Any state file or working set. The first byte says which, and whether the rest is the file or
 * gets a good checksum.
 */
#include "vmm/snapshot/snapshot.h"

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/monitor/saved_vm.h"
#include "vmm/base/record.h"

#define TURNS 3

static struct saved_vm saved;

static void set_up(void)
{
	saved_vm_make(&saved);
}

/* What was accepted has to be fit to run. */
static void run_briefly(struct vm *vm)
{
	struct error err;

	require(vm_launch(vm, &err) == 0);
	vm_resume(vm);
	loop_lock(&vm->board.loop);
	for (unsigned i = 0; i < SERIAL_REGISTERS; i++)
		serial_access(&vm->serial, &(struct access){ i, (uint8_t[1]){ 0 }, 1 });
	for (unsigned i = 0; i < TURNS; i++)
		loop_turn(&vm->board.loop, 0);
	loop_unlock(&vm->board.loop);
}

static void run(struct input *input)
{
	autobuffer struct buffer file = { 0 };
	struct descriptors fds = { 0 };
	struct vm_config config;
	struct error err;

	if (!input->len)
		return;

	bool is_working_set = input->data[0] & 2;

	if (input->data[0] % 2)
		record_append(&file, is_working_set ? RECORD_WORKING_SET : RECORD_STATE,
			      input->data + 1, input->len - 1);
	else
		buffer_append(&file, input->data + 1, input->len - 1);
	descriptors_add(&fds, fuzz_file(file.data, file.len),
			is_working_set ? "working-set" : "snapshot", &err);
	if (is_working_set)
		descriptors_add(&fds, saved_vm_open(&saved, FILE_SAVED_STATE), "snapshot", &err);
	descriptors_add(&fds, saved_vm_open(&saved, FILE_SAVED_MEMORY), "memory", &err);
	saved_vm_add_devices(&saved, &fds);
	config_init(&config);

	struct vm *vm = snapshot_load(&saved.host, &config, &fds, false, &err);

	require(vm || !is_working_set); /* which is only a hint */
	if (vm) {
		run_briefly(vm);
		vm_destroy(vm);
	}
	config_free(&config);
	descriptors_close(&fds);
}

static void make_seeds(void)
{
	autobuffer struct buffer state = { 0 }, file = { 0 };
	struct error err;

	require(record_read(saved.state_fd, &(uint64_t){ 0 }, RECORD_STATE, &state, &err) == 1);
	seed_text("1");
	seed_bytes(state.data, state.len);
	seed_finish();

	record_append(&file, RECORD_PATHS, "{}", 2);
	record_append(&file, RECORD_STATE, state.data, 16);
	seed_text("0");
	seed_bytes(file.data, file.len);
	seed_finish();

	seed_text("3");
	for (uint64_t page = 0; page < 2; page++) {
		seed_bytes(&(uint32_t){ 1 }, sizeof(uint32_t));
		seed_bytes(&(struct memory_extent){ page * 4096, 4096 },
			   sizeof(struct memory_extent));
	}
	seed_finish();
}

FUZZ_TARGET("snapshot", run, make_seeds, set_up)
