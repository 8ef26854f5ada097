#include "lib/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"

char *buffer_reserve(struct buffer *buf, size_t len)
{
	size_t needed = buf->len + len + 1;
	size_t consumed = buf->storage ? buf->data - buf->storage : 0;

	if (consumed + needed <= buf->capacity)
		return buf->data + buf->len;
	if (consumed)
		memmove(buf->storage, buf->data, buf->len);
	/* With half of it free, a long queue is not moved again for a while. */
	if (!buf->storage || MAX(needed, buf->len * 2) > buf->capacity) {
		buf->capacity = MAX(MAX(needed, 256), buf->len * 2);
		buf->storage = xrealloc(buf->storage, buf->capacity);
	}
	buf->data = buf->storage;
	buf->data[buf->len] = '\0';
	return buf->data + buf->len;
}

void buffer_commit(struct buffer *buf, size_t len)
{
	buf->len += len;
	buf->data[buf->len] = '\0';
}

void buffer_append(struct buffer *buf, const void *data, size_t len)
{
	if (!len)
		return;
	memcpy(buffer_reserve(buf, len), data, len);
	buffer_commit(buf, len);
}

void buffer_printf(struct buffer *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t len = vsnprintf(NULL, 0, format, args);
	va_end(args);

	va_start(args, format);
	vsnprintf(buffer_reserve(buf, len), len + 1, format, args);
	va_end(args);
	buffer_commit(buf, len);
}

void buffer_consume(struct buffer *buf, size_t len)
{
	buf->len -= len;
	buf->data = buf->len ? buf->data + len : buf->storage;
}

void buffer_free(struct buffer *buf)
{
	free(buf->storage);
	*buf = (struct buffer){ 0 };
}
