#include "vmm/snapshot/working_set.h"

#include <string.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "vmm/base/record.h"
#include "vmm/memory/pagemap.h"
#include "vmm/memory/pre_fault.h"

/* Of each kind. What comes after that is left to fault. */
#define RUNS_MAX 16384
#define BYTES_MAX (64 * MIB)
/* Each adds two mappings. With those of the layers, that stays under the usual 65,530. */
#define SPLITS_MAX 15000

static struct page_runs find_runs(const struct vm *vm, enum pagemap_kind kind)
{
	uint64_t page = getpagesize(), count = vm->memory.size / page, bytes = 0;
	struct page_runs runs = { 0, xcalloc(RUNS_MAX, sizeof(*runs.items)) };
	autofree bool *flags = xcalloc(count, sizeof(bool));

	pagemap_mark(vm->host->pagemap_fd, kind, vm->memory.host, count, flags);
	for (const bool *at = flags, *end = flags + count;
	     runs.count < RUNS_MAX && (at = memchr(at, true, end - at));) {
		const bool *after = memchr(at, false, end - at) ?: end;
		struct memory_extent run = { (at - flags) * page, (after - at) * page };

		if ((bytes += run.len) > BYTES_MAX)
			break;
		runs.items[runs.count++] = run;
		at = after;
	}
	return runs;
}

static void transfer_runs(struct page_runs *runs, uint64_t size, struct state *state)
{
	uint64_t bytes = 0;

	state_count(state, &runs->count, RUNS_MAX, "number of runs");
	if (state->loading)
		runs->items = xcalloc(runs->count, sizeof(*runs->items));
	state_bytes(state, runs->items, runs->count * sizeof(*runs->items));
	for (const struct memory_extent *run = runs->items; run < runs->items + runs->count; run++)
		state_check(state,
			    memory_extent_is_valid(run, size) && (bytes += run->len) <= BYTES_MAX,
			    "run of pages");
}

static int transfer(struct working_set *set, uint64_t size, struct state *state)
{
	transfer_runs(&set->read, size, state);
	transfer_runs(&set->written, size, state);
	return state->failed ? -1 : 0;
}

int working_set_save(const struct vm *vm, int fd, struct error *err)
{
	if (!vm->memory.fd_count)
		return error_set(err, 0, "only a VM that was restored has a working set");
	if (file_size(fd) != 0)
		return error_set(err, 0, "its file must be an empty regular one");

	autoworkingset struct working_set set = { .read = find_runs(vm, PAGEMAP_SHARED),
						  .written = find_runs(vm, PAGEMAP_PRIVATE) };
	autobuffer struct buffer file = { 0 };
	struct state state = { .err = err };

	transfer(&set, vm->memory.size, &state);
	record_append(&file, RECORD_WORKING_SET, state.bytes.data, state.bytes.len);
	buffer_free(&state.bytes);
	return pwrite_full(fd, file.data, file.len, 0) < 0 ? error_set(err, errno, "write its file")
							   : 0;
}

static void advise(const struct vm *vm, const struct page_runs *runs, int advice)
{
	for (uint32_t i = 0; i < runs->count; i++)
		madvise(vm->memory.host + runs->items[i].offset, runs->items[i].len, advice);
}

/* Into KVM's own tables too. False on a host that cannot. */
static bool pre_fault(const struct vm *vm, const struct page_runs *runs)
{
	const struct ram_region *low = &vm->board.ram.regions[0], *high = low + 1;

	for (uint32_t i = 0; i < runs->count; i++) {
		const struct memory_extent *run = &runs->items[i];
		struct pre_fault request = { run->offset < low->size
						     ? low->base + run->offset
						     : high->base + run->offset - low->size,
					     .size = run->len };

		if (ioctl(vm->cpus.vcpus[0].fd, PRE_FAULT_REQUEST, &request) < 0)
			return false;
	}
	return true;
}

void working_set_begin(struct working_set *set, const struct vm *vm, int fd)
{
	struct error err;
	struct state state = { .loading = true, .err = &err };
	int found = record_read(fd, &(uint64_t){ 0 }, RECORD_WORKING_SET, &state.bytes, &err);
	bool is_good = found > 0 && transfer(set, vm->memory.size, &state) == 0;

	buffer_free(&state.bytes);
	if (!is_good) {
		log_line("the working set is damaged, or is another VM's; going without it");
		set->read.count = set->written.count = 0;
	}
	advise(vm, &set->written, MADV_POPULATE_WRITE);
}

void working_set_complete(const struct working_set *set, const struct vm *vm)
{
	if (!pre_fault(vm, &set->written) || !pre_fault(vm, &set->read))
		advise(vm, &set->read, MADV_POPULATE_READ);
}

void working_set_free(struct working_set *set)
{
	free(set->read.items);
	free(set->written.items);
}

/*
 * A read fault maps up to 16 pages, but never past the end of a mapping. So every other page of the
 * base's data gets a flag that has no effect in a process that cannot dump, and splits it there.
 */
void working_set_watch(const struct vm *vm)
{
	uint64_t page = getpagesize(), splits = 0;
	int fd = vm->memory.fds[0];

	for (off_t at = 0, end; (at = lseek(fd, at, SEEK_DATA)) >= 0; at = end) {
		if ((end = lseek(fd, at, SEEK_HOLE)) <= at)
			return;
		for (uint64_t i = ALIGN_UP((uint64_t)at, 2 * page);
		     i < MIN((uint64_t)end, vm->memory.size); i += 2 * page)
			if (++splits > SPLITS_MAX ||
			    madvise(vm->memory.host + i, page, MADV_DONTDUMP) < 0)
				return;
	}
}
