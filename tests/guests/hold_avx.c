#include "tests/guests/hold_vectors.h"

void hold(struct holding *shared, uint64_t lanes[LANES_MAX])
{
	static const uint64_t values[4] = { 1, 4, 7, 10 };

	__asm__ volatile("	vmovdqu %3, %%ymm15\n"
			 "	movl $1, %1\n"
			 "1:	cmpl $0, %2\n"
			 "	je 1b\n"
			 "	vmovdqu %%ymm15, %0\n"
			 : "=m"(*(uint64_t(*)[4])lanes), "=m"(shared->is_held)
			 : "m"(shared->is_over), "m"(values)
			 : "xmm15", "memory");
}
