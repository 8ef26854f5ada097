#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "lib/proto/change_map.h"
#include "tests/unit/test.h"

TEST_EACH(runs_cover_whole_pieces_and_end_with_the_disk, 3)
{
	uint64_t size = (const uint64_t[]){ MIB + 512, 2 * GIB, 1024 * GIB + 512 }[variant];
	autofree struct change_map *map = change_map_new(size);
	uint64_t piece = map->piece_size;
	struct disk_range range = { 0 };

	ck_assert(!change_map_next(map, size, &range));
	change_map_mark(map, (struct disk_range){ 2 * piece - 1, 2 });
	change_map_mark(map, (struct disk_range){ 4 * piece, piece });
	change_map_mark(map, (struct disk_range){ size - 512, 512 });
	ck_assert(change_map_next(map, size, &range));
	ck_assert(range.offset == piece && range.len == 2 * piece);
	ck_assert(change_map_next(map, size, &range));
	ck_assert(range.offset == 4 * piece && range.len == piece);
	ck_assert(change_map_next(map, size, &range));
	ck_assert(range.offset + range.len == size && range.len <= piece);
	ck_assert(!change_map_next(map, size, &range));
}
