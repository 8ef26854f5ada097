#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/clone_file.h"
#include "lib/base/fdio.h"
#include "tests/unit/rig/rig.h"
#include "tests/unit/test.h"
#include "vmm/memory/memory_save.h"

#define PAGE ((uint64_t)getpagesize())
/* An odd number of pages, so that merging them in pairs leaves one over. */
#define PAGES 7501
#define SIZE (PAGES * PAGE)

#define automemory __attribute__((cleanup(memory_destroy)))

/* A line of snapshots, and what the memory of the last should hold. */
static struct memory_layout layout;
static int files[MEMORY_FILES_MAX];
static int draft_fd;
static uint8_t *expected;
static struct error err;

static struct memory booted(void)
{
	struct memory memory = { 0 };

	require(memory_reserve(&memory, SIZE, &err) == 0);
	if (!expected)
		expected = xcalloc(1, SIZE);
	return memory;
}

static bool load_layout(struct memory *memory)
{
	struct state state = { .err = &err };

	memory_layout_transfer(&layout, UINT64_MAX, &state);
	state = (struct state){ .loading = true, .bytes = state.bytes, .err = &err };
	memory_layout_transfer(&memory->layout, SIZE, &state);
	buffer_free(&state.bytes);
	return !state.failed;
}

static struct memory restored(void)
{
	struct memory memory = booted();

	require(load_layout(&memory));
	for (unsigned i = 0; i < layout.file_count; i++)
		require(memory_map_file(&memory, dup(files[i]), &err) == 0);
	require(memory_map_fresh(&memory, NULL, 0, &err) == 0);
	return memory;
}

static void save(const struct memory *memory, bool as_layer, bool with_pagemap)
{
	autoclose int pagemap = with_pagemap ? open("/proc/self/pagemap", O_RDONLY) : -1;

	require(pagemap >= 0 || !with_pagemap);
	while (!as_layer && layout.file_count)
		free(layout.files[--layout.file_count].extents);
	files[layout.file_count] = memory->draft.pages ? draft_fd : rig_temporary_file();
	require((as_layer ? memory_save_layer
			  : memory_save_base)(memory, pagemap, files[layout.file_count],
					      &layout.files[layout.file_count], &err) == 0);
	layout.file_count++;
}

static void fill_page(struct memory *memory, uint64_t page, uint8_t value)
{
	memset(memory->host + page * PAGE, value, PAGE);
	memset(expected + page * PAGE, value, PAGE);
}

/* Some become zeroes, which must hide what an earlier file has there. */
static void change_pages(struct memory *memory, unsigned count)
{
	while (count--)
		fill_page(memory, test_random() % PAGES, test_random() % 3);
}

static void expect_restores(void)
{
	automemory struct memory memory = restored();

	ck_assert(memcmp(memory.host, expected, SIZE) == 0);
}

static void save_first_base(unsigned changes)
{
	automemory struct memory memory = booted();

	change_pages(&memory, changes);
	save(&memory, false, true);
}

TEST_EACH(base_plus_layers_equal_the_full_image, 2)
{
	save_first_base(800);
	for (unsigned i = 0; i < MEMORY_LAYERS_MAX; i++) {
		automemory struct memory memory = restored();

		change_pages(&memory, i * 30);
		save(&memory, true, variant);
		expect_restores();
	}

	automemory struct memory memory = restored();

	change_pages(&memory, 10);
	save(&memory, false, variant);
	expect_restores();
}

TEST_EACH(diffs_merged_into_their_base_equal_the_full_image, 2)
{
	autoclose int pagemap = open("/proc/self/pagemap", O_RDONLY);

	save_first_base(800);

	automemory struct memory memory = restored();

	files[0] = rig_temporary_file();
	require(copy_file(memory.fds[0], files[0]) == 0);
	for (unsigned changes = 400; changes; changes /= 20) {
		automemory struct memory alone = booted();
		autoclose int diff = rig_temporary_file();
		struct stat st;

		change_pages(&memory, changes);
		free(layout.files[0].extents);
		require(memory_save_diff(&memory, pagemap, diff, &layout.files[0], &err) == 0);
		require(load_layout(&alone) && fstat(diff, &st) == 0);
		ck_assert_int_lt(memory_map_file(&alone, dup(diff), &err), 0);
		assert_contains(err.text, "it is a diff");
		if (variant) {
			ck_assert_uint_le(st.st_blocks * 512, (changes + 32) * PAGE);
			memory_note_saved(&memory, pagemap);
		}
		require(copy_file(diff, files[0]) == 0);
		expect_restores();
	}
}

TEST(layer_holds_what_was_written_and_not_what_was_read)
{
	save_first_base(800);

	automemory struct memory memory = restored();
	autoclose int source = test_file("by the kernel", 13);

	ck_assert(memcmp(memory.host, expected, SIZE) == 0);
	ck_assert_int_eq(pread_full(source, memory.host + 7 * PAGE, 13, 0), 0);
	save(&memory, true, true);
	ck_assert_uint_eq(layout.files[1].extent_count, 1);
	ck_assert_uint_eq(layout.files[1].extents->offset, 7 * PAGE);
	ck_assert_uint_eq(layout.files[1].extents->len, PAGE);
}

TEST(scattered_changes_are_merged_into_few_extents)
{
	save_first_base(2000);

	automemory struct memory memory = restored();

	uint64_t changed = 0, saved = 0;

	/* Gaps of one page and of two, in turn. */
	for (uint64_t page = 0; page < PAGES; page += 2 + changed++ % 2)
		fill_page(&memory, page, 9);
	save(&memory, true, true);
	ck_assert_uint_eq(layout.files[1].extent_count, MEMORY_EXTENTS_MAX);
	for (unsigned i = 0; i < MEMORY_EXTENTS_MAX; i++)
		saved += layout.files[1].extents[i].len / PAGE;
	ck_assert_uint_eq(saved, changed + (changed - MEMORY_EXTENTS_MAX));
	expect_restores();
}

TEST(zeroes_take_no_disk_space)
{
	automemory struct memory memory = booted();
	struct stat st;

	memset(memory.host, 0, SIZE);
	fill_page(&memory, 5, 1);
	save(&memory, false, true);
	ck_assert_int_eq(fstat(files[0], &st), 0);
	ck_assert_int_lt(st.st_blocks * 512, SIZE / 10);
}

TEST(restored_vm_never_writes_to_its_files)
{
	save_first_base(800);

	automemory struct memory memory = restored();

	memset(memory.host, 0xff, SIZE);
	expect_restores();
}

TEST_EACH(file_that_is_truncated_or_from_another_snapshot_is_refused, 2)
{
	automemory struct memory memory = booted();

	save_first_base(10);
	ck_assert(load_layout(&memory));
	if (variant)
		ck_assert_int_eq(ftruncate(files[0], SIZE), 0);
	else
		save_first_base(0);
	ck_assert_int_lt(memory_map_file(&memory, files[0], &err), 0);
	assert_contains(err.text, variant ? "truncated" : "belongs to another snapshot");
}

TEST(extent_outside_ram_or_off_a_page_is_refused)
{
	const struct memory_extent extents[] = {
		{ 0, 0 }, { SIZE, PAGE }, { PAGE, SIZE }, { PAGE, -PAGE }, { 1, PAGE }, { 0, 1 },
	};

	save_first_base(0);
	for (size_t i = 0; i < ARRAY_SIZE(extents); i++) {
		automemory struct memory memory = booted();

		layout.files[0].extents[0] = extents[i];
		ck_assert(!load_layout(&memory));
		assert_contains(err.text, "memory extent");
	}
}

TEST(failed_write_is_reported)
{
	automemory struct memory memory = booted();
	autoclose int full = open("/dev/full", O_WRONLY);

	fill_page(&memory, 0, 1);
	ck_assert_int_lt(memory_save_base(&memory, -1, full, &layout.files[0], &err), 0);
	ck_assert_int_eq(err.code, ENOSPC);
}

TEST_EACH(memory_that_is_mostly_fresh_survives_its_layers, 2)
{
	save_first_base(3);
	for (unsigned i = 0; i < MEMORY_LAYERS_MAX; i++) {
		automemory struct memory memory = restored();

		change_pages(&memory, 2);
		save(&memory, i != MEMORY_LAYERS_MAX / 2, variant);
		expect_restores();
	}
}

static void draft(struct memory *memory)
{
	autoclose int pagemap = open("/proc/self/pagemap", O_RDONLY);

	draft_fd = rig_temporary_file();
	require(memory_save_draft(memory, pagemap, draft_fd, &err) == 0);
}

TEST_EACH(a_draft_is_completed_with_what_has_changed_since, 4)
{
	save_first_base(800);

	automemory struct memory memory = restored();

	change_pages(&memory, 4000);
	draft(&memory);
	ck_assert(memory_file_is_draft(&memory, draft_fd));
	ck_assert(!memory_file_is_draft(&memory, files[0]));
	change_pages(&memory, 2000);
	for (uint64_t at = 0; at < SIZE; at += 3 * PAGE + 8)
		expected[at] = memory.host[at] ^= 1 << at % 7;
	save(&memory, variant & 1, variant & 2);
	expect_restores();
}

TEST(a_page_that_is_given_back_after_the_draft_is_saved_as_zeroes)
{
	automemory struct memory memory = booted();

	memset(memory.host, 7, SIZE);
	draft(&memory);
	require(madvise(memory.host, SIZE, MADV_DONTNEED) == 0);
	save(&memory, false, true);
	expect_restores();
}

TEST(pages_that_the_draft_has_are_not_written_again)
{
	automemory struct memory memory = booted();

	fill_page(&memory, 3, 1);
	fill_page(&memory, 4, 1);
	draft(&memory);
	fill_page(&memory, 4, 2);
	expected[3 * PAGE] = 'x';
	require(pwrite_full(draft_fd, "x", 1, 3 * PAGE) == 0);
	save(&memory, false, true);
	expect_restores();
}

TEST(each_vm_has_digests_of_its_own)
{
	automemory struct memory one = booted(), other = booted();

	fill_page(&one, 0, 1);
	fill_page(&other, 0, 1);
	draft(&one);
	draft(&other);
	ck_assert_uint_ne(one.draft.digests[0], other.draft.digests[0]);
}
