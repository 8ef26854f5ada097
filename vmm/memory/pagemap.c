#include "vmm/memory/pagemap.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/fdio.h"

#define ENTRY_PRESENT BIT(63)
#define ENTRY_SWAPPED BIT(62)
#define ENTRY_FILE BIT(61)

#define SCAN_FILE BIT(2)
#define SCAN_PRESENT BIT(3)
#define SCAN_SWAPPED BIT(4)

/* Its time goes by the pages that are mapped, where reading the entries goes by the size of RAM. */
static bool scan(int fd, enum pagemap_kind kind, uintptr_t start, uint64_t page_count, bool *flags)
{
	struct {
		uint64_t start, end, categories;
	} regions[256];
	uint64_t page = getpagesize();
	struct pagemap_scan request = {
		sizeof(request),
		.start = start,
		.end = start + page_count * page,
		.regions = (uintptr_t)regions,
		.region_count = ARRAY_SIZE(regions),
		.inverted = kind == PAGEMAP_PRIVATE ? SCAN_FILE : 0,
		.all_of = SCAN_FILE,
		.any_of = SCAN_PRESENT | SCAN_SWAPPED,
	};

	for (; request.start < request.end; request.start = request.walk_end) {
		int found = ioctl(fd, PAGEMAP_SCAN_REQUEST, &request);

		if (found < 0)
			return false;
		for (int i = 0; i < found; i++)
			memset(flags + (regions[i].start - start) / page, true,
			       (regions[i].end - regions[i].start) / page);
	}
	return true;
}

static bool is_of_kind(uint64_t entry, enum pagemap_kind kind)
{
	uint64_t place = entry & (ENTRY_PRESENT | ENTRY_FILE);

	if (kind == PAGEMAP_SHARED)
		return place == (ENTRY_PRESENT | ENTRY_FILE);
	return place == ENTRY_PRESENT || entry & ENTRY_SWAPPED;
}

static void read_entries(int fd, enum pagemap_kind kind, uint64_t first_page, uint64_t page_count,
			 bool *flags)
{
	uint64_t entries[1024];

	for (uint64_t at = 0; at < page_count; at += ARRAY_SIZE(entries)) {
		size_t count = MIN(ARRAY_SIZE(entries), page_count - at);
		bool known = pread_full(fd, entries, count * sizeof(*entries),
					(first_page + at) * sizeof(*entries)) == 0;

		for (size_t i = 0; i < count; i++)
			flags[at + i] |=
				known ? is_of_kind(entries[i], kind) : kind == PAGEMAP_PRIVATE;
	}
}

void pagemap_mark(int pagemap_fd, enum pagemap_kind kind, const void *start, uint64_t page_count,
		  bool *flags)
{
	if (!scan(pagemap_fd, kind, (uintptr_t)start, page_count, flags))
		read_entries(pagemap_fd, kind, (uintptr_t)start / getpagesize(), page_count, flags);
}
