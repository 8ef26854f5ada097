/* Allocation that cannot fail. Every size that a peer chooses is capped before it gets here. */
#pragma once

#include "lib/base/macros.h"

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t len) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) printf_like(1, 2) __attribute__((returns_nonnull));
