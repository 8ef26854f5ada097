/* What the proofs share. CBMC gives a function with no body every result that its type allows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* For the linter, which does not have CBMC's built-in functions. */
#ifndef __CPROVER__
void __CPROVER_assume(bool condition);
void __CPROVER_assert(bool condition, const char *claim);
bool __CPROVER_rw_ok(const void *pointer, size_t len);
#endif

#define given(condition) __CPROVER_assume(condition)
#define claim(condition) __CPROVER_assert(condition, #condition)
/* Within one allocation. */
#define is_accessible(pointer, len) __CPROVER_rw_ok(pointer, len)

uint64_t nondet_u64(void);
uint32_t nondet_u32(void);
uint16_t nondet_u16(void);
bool nondet_bool(void);
