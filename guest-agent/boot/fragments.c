#include "guest-agent/boot/fragments.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/macros.h"

#define BLOCK (2 * MIB)
/* More than a boot leaves free between what it uses. */
#define TAKEN_MIN (16 * MIB)
#define TAKEN_MAX (TAKEN_MIN + 4 * BLOCK)
/* Enough for a start and a small command, which so need no block of their own. */
#define LEFT_FREE (3 * MIB / 2)
#define FRAME_NUMBER_MASK (BIT(55) - 1)
/* The part of all memory that each CPU keeps on a list of its own. 0 lets Linux choose. */
#define CPU_LIST_FRACTION "/proc/sys/vm/percpu_pagelist_high_fraction"

struct taken {
	char *start;
	size_t count;	  /* of pages */
	uint64_t *blocks; /* that each is in */
};

/* It ends with the last page of a block. With little memory it takes nothing. */
static struct taken take_pages(void)
{
	autoclose int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	size_t page = getpagesize();
	struct taken taken = { 0 };

	if (pagemap < 0 || (size_t)sysconf(_SC_AVPHYS_PAGES) * page < 2 * TAKEN_MAX ||
	    (taken.start = mmap(NULL, TAKEN_MAX, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) == MAP_FAILED)
		return (struct taken){ 0 };
	madvise(taken.start, TAKEN_MAX, MADV_NOHUGEPAGE);
	madvise(taken.start, TAKEN_MAX, MADV_DONTFORK);
	taken.blocks = xcalloc(TAKEN_MAX / page, sizeof(*taken.blocks));
	while (taken.count < TAKEN_MAX / page) {
		volatile char *at = taken.start + taken.count * page;
		uint64_t entry = 0;

		*at = 0;
		pread_full(pagemap, &entry, sizeof(entry), (uintptr_t)at / page * sizeof(entry));

		uint64_t address = (entry & FRAME_NUMBER_MASK) * page;

		taken.blocks[taken.count++] = address / BLOCK;
		if (taken.count * page >= TAKEN_MIN && (address + page) % BLOCK == 0)
			break;
	}
	return taken;
}

/* Pages on those lists are not merged into blocks, and there can be more of them than we take. */
static void shorten_cpu_lists(void)
{
	write_text_at(AT_FDCWD, CPU_LIST_FRACTION, "1000000");
	/* A list is cut back only as pages are freed. */
	munmap(mmap(NULL, BLOCK / 2, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
	       BLOCK / 2);
}

void fragments_borrow(void)
{
	cpu_set_t one = { 0 };

	/* Each CPU has free pages of its own. */
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	mlockall(MCL_CURRENT);
	shorten_cpu_lists();
	free(take_pages().blocks);
}

/* For each block, how many of its pages were taken. */
static unsigned *count_by_block(const struct taken *taken)
{
	uint64_t last = 0;

	for (size_t i = 0; i < taken->count; i++)
		last = MAX(last, taken->blocks[i]);

	unsigned *counts = xcalloc(last + 1, sizeof(*counts));

	for (size_t i = 0; i < taken->count; i++)
		counts[taken->blocks[i]]++;
	return counts;
}

void fragments_set_aside(void)
{
	struct taken taken = take_pages();
	autofree uint64_t *blocks = taken.blocks;
	autofree unsigned *counts = count_by_block(&taken);
	size_t page = getpagesize(), left_free = 0;

	/* Whole blocks go back first, so that the CPU's list ends up with the others. */
	for (size_t i = 0; i < taken.count; i++)
		if (counts[blocks[i]] == BLOCK / page)
			madvise(taken.start + i * page, page, MADV_DONTNEED);
	for (size_t i = 0; i < taken.count && left_free < LEFT_FREE; i++) {
		if (counts[blocks[i]] == BLOCK / page)
			continue;
		madvise(taken.start + i * page, page, MADV_DONTNEED);
		left_free += page;
	}
	if (taken.count)
		madvise(taken.start, TAKEN_MAX, MADV_FREE);
	write_text_at(AT_FDCWD, CPU_LIST_FRACTION, "0");
}
