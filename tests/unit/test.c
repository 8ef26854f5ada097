#include "tests/unit/test.h"

#include <signal.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/fdio.h"
#include "tests/unit/rig/transport.h"

#define TIMEOUT_S 60

static SRunner *runner;

static void use_mmio(void)
{
	transport_in_use = &transport_mmio;
}

static bool tests_a_virtio_device(const char *suite)
{
	static const char *const suites[] = { "balloon", "blk",	  "moderation",	 "net",
					      "rng",	 "state", "threads",	 "virtio",
					      "virtq",	 "vsock", "vsock_stream" };

	for (size_t i = 0; i < ARRAY_SIZE(suites); i++)
		if (strcmp(suite, suites[i]) == 0)
			return true;
	return false;
}

static TCase *add_case(Suite *suite, const char *name)
{
	TCase *tests = tcase_create(name);

	tcase_set_timeout(tests, TIMEOUT_S);
	suite_add_tcase(suite, tests);
	return tests;
}

/* A file's constructors run one after another. */
void test_register(const TTest *test, int variants)
{
	static const char *file;
	static TCase *tests, *on_mmio;

	if (!runner)
		runner = srunner_create(NULL);
	if (!file || strcmp(file, test->file) != 0) {
		const char *base = basename(test->file);
		char *name = xstrndup(base, strlen(base) - strlen("_test.c"));
		Suite *suite = suite_create(name);

		file = test->file;
		tests = add_case(suite, name);
		on_mmio = tests_a_virtio_device(name) ? add_case(suite, "on MMIO") : NULL;
		if (on_mmio)
			tcase_add_checked_fixture(on_mmio, use_mmio, NULL);
		srunner_add_suite(runner, suite);
	}
	tcase_add_loop_test(tests, test, 0, variants);
	if (on_mmio)
		tcase_add_loop_test(on_mmio, test, 0, variants);
}

static uint64_t mix(uint64_t value)
{
	for (unsigned round = 0; round < 2; round++)
		value = (value ^ value >> 31) * UINT64_C(0x9e3779b97f4a7c15);
	return value ^ value >> 32;
}

uint64_t test_random(void)
{
	static uint64_t counter;

	return mix(++counter);
}

static uint8_t pattern_byte(uint64_t position)
{
	return position + (position >> 8) * 7 + (position >> 16) * 13 + 1;
}

void pattern_fill(void *data, size_t len, uint64_t position)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)data)[i] = pattern_byte(position + i);
}

bool pattern_matches(const void *data, size_t len, uint64_t position)
{
	for (size_t i = 0; i < len; i++)
		if (((const uint8_t *)data)[i] != pattern_byte(position + i))
			return false;
	return true;
}

bool all_bytes_are(const void *data, size_t len, uint8_t value)
{
	const uint8_t *bytes = data;

	return !len || (bytes[0] == value && memcmp(bytes, bytes + 1, len - 1) == 0);
}

int test_file(const void *data, size_t len)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	require(fd >= 0 && pwrite_full(fd, data, len, 0) == 0);
	return fd;
}

int main(void)
{
	srunner_run_all(runner, CK_SILENT);

	int failed = srunner_ntests_failed(runner), run = srunner_ntests_run(runner);

	srunner_print(runner, failed ? CK_NORMAL : CK_MINIMAL);
	return failed || !run;
}
