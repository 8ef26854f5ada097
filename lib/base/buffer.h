/* A growable queue of bytes. All zeroes is an empty one. A NUL always follows the data. */
#pragma once

#include <stdint.h>

#include "lib/base/macros.h"

struct buffer {
	char *data;
	size_t len;
	char *storage;
	size_t capacity;
};

/* Room for len more bytes; buffer_commit says how many were filled in. */
char *buffer_reserve(struct buffer *buf, size_t len);
void buffer_commit(struct buffer *buf, size_t len);
void buffer_append(struct buffer *buf, const void *data, size_t len);
void buffer_printf(struct buffer *buf, const char *format, ...) printf_like(2, 3);
/* Drops len bytes from the front. */
void buffer_consume(struct buffer *buf, size_t len);
void buffer_free(struct buffer *buf);

static inline const char *buffer_text(const struct buffer *buf)
{
	return buf->len ? buf->data : "";
}

#define autobuffer __attribute__((cleanup(buffer_free)))
