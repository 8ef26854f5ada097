/*
 * Tests register themselves with Check, so none can be left out of a list. Each file is a suite,
 * and each test runs in a process of its own. CK_RUN_SUITE=blk runs one file. The tests of
 * virtio devices run once on each transport.
 */
#pragma once

#include <check.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "tests/unit/rig/require.h"

void test_register(const TTest *test, int variants);

/* Runs once for each value of "variant" below count. */
#define TEST_EACH(name, count)                                         \
	static void name##_body(int variant);                          \
	START_TEST(name)                                               \
	{                                                              \
		name##_body(_i);                                       \
	}                                                              \
	END_TEST                                                       \
	__attribute__((constructor)) static void name##_register(void) \
	{                                                              \
		test_register(name, count);                            \
	}                                                              \
	static void name##_body(int variant)

#define TEST(name) TEST_EACH(name, 1)

#define assert_contains(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* The same numbers in every run. */
uint64_t test_random(void);
/* Bytes that depend on their position in a stream, so that a lost or repeated one shows. */
void pattern_fill(void *data, size_t len, uint64_t position);
bool pattern_matches(const void *data, size_t len, uint64_t position);
bool all_bytes_are(const void *data, size_t len, uint8_t value);
/* A file in memory with these contents. */
int test_file(const void *data, size_t len);
