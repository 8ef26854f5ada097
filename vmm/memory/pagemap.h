/* Which pages of a private mapping this process has touched, as /proc/self/pagemap tells. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

/* PAGEMAP_SCAN of Linux 6.7, which older headers lack. */
struct pagemap_scan {
	uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
	uint64_t inverted, all_of, any_of, reported;
};

#define PAGEMAP_SCAN_REQUEST _IOWR('f', 16, struct pagemap_scan)

enum pagemap_kind {
	PAGEMAP_PRIVATE, /* written. Without a pagemap, every page counts */
	PAGEMAP_SHARED,	 /* only read, or next to one that was */
};

/* Sets the flag of each such page. */
void pagemap_mark(int pagemap_fd, enum pagemap_kind kind, const void *start, uint64_t page_count,
		  bool *flags);
