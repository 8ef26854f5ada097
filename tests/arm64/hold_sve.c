#include "tests/guests/hold_vectors.h"

void hold(struct holding *shared, uint64_t lanes[LANES_MAX])
{
	__asm__ volatile(".arch_extension sve\n"
			 "	index z31.d, #1, #3\n"
			 "	mov w9, #1\n"
			 "	str w9, [%1]\n"
			 "1:	ldr w9, [%2]\n"
			 "	cbz w9, 1b\n"
			 "	str z31, [%3]\n"
			 : "+m"(*(uint64_t(*)[LANES_MAX])lanes)
			 : "r"(&shared->is_held), "r"(&shared->is_over), "r"(lanes)
			 : "x9", "v31", "memory");
}
