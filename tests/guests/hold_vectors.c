/*
 * In a guest: keeps a value in every 64-bit lane of an AVX or SVE register until its input ends,
 * and prints how many lanes still have it. It spins meanwhile, so that the value is in the vCPU and
 * not in the guest's memory.
 */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/guests/hold_vectors.h"

int main(void)
{
	struct holding *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t lanes[LANES_MAX] = { 0 };
	unsigned intact = 0;
	pid_t reader = shared == MAP_FAILED ? -1 : fork();

	if (reader < 0)
		return 1;
	if (reader == 0) {
		while (!shared->is_held)
			usleep(1000);
		dprintf(STDOUT_FILENO, "\n");
		getchar();
		shared->is_over = 1;
		return 0;
	}
	hold(shared, lanes);
	while (intact < LANES_MAX && lanes[intact] == 1 + 3 * intact)
		intact++;
	printf("%u\n", intact);
	return 0;
}
