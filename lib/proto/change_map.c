#include "lib/proto/change_map.h"

#include "lib/base/alloc.h"
#include "lib/base/macros.h"

/* No filesystem has larger blocks, and a reflink takes whole ones. */
#define PIECE_SIZE_MIN (64 * KIB)

struct change_map *change_map_new(uint64_t disk_size)
{
	struct change_map *map = xcalloc(1, sizeof(*map));

	for (map->piece_size = PIECE_SIZE_MIN; disk_size > map->piece_size * CHANGE_MAP_PIECES;)
		map->piece_size *= 2;
	return map;
}

void change_map_mark(struct change_map *map, struct disk_range range)
{
	for (uint64_t i = range.offset / map->piece_size;
	     i * map->piece_size < range.offset + range.len; i++)
		map->bits[i / 8] |= 1 << i % 8;
}

static bool is_marked(const struct change_map *map, uint64_t offset)
{
	uint64_t i = offset / map->piece_size;

	return map->bits[i / 8] & 1 << i % 8;
}

bool change_map_next(const struct change_map *map, uint64_t disk_size, struct disk_range *range)
{
	uint64_t start = range->offset + range->len, end;

	while (start < disk_size && !is_marked(map, start))
		start += map->piece_size;
	if (start >= disk_size)
		return false;
	for (end = start; end < disk_size && is_marked(map, end);)
		end += map->piece_size;
	*range = (struct disk_range){ start, MIN(end, disk_size) - start };
	return true;
}
