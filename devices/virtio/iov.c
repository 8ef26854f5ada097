#include "devices/virtio/iov.h"

#include <string.h>

#include "lib/base/macros.h"

static void copy(const struct iov_list *list, size_t offset, char *flat, size_t len, bool to_list)
{
	for (unsigned i = 0; i < list->count && len; i++) {
		const struct iovec *part = &list->iov[i];

		if (offset >= part->iov_len) {
			offset -= part->iov_len;
			continue;
		}

		char *scattered = (char *)part->iov_base + offset;
		size_t step = MIN(len, part->iov_len - offset);

		memcpy(to_list ? scattered : flat, to_list ? flat : scattered, step);
		flat += step;
		len -= step;
		offset = 0;
	}
}

void iov_write_at(const struct iov_list *list, size_t offset, const void *from, size_t len)
{
	copy(list, offset, (char *)from, len, true);
}

void iov_read_at(const struct iov_list *list, size_t offset, void *to, size_t len)
{
	copy(list, offset, to, len, false);
}

bool iov_skip(struct iov_list *list, size_t len)
{
	if (len > list->len)
		return false;
	list->len -= len;
	for (; list->count && len >= list->iov->iov_len; list->iov++, list->count--)
		len -= list->iov->iov_len;
	if (len) {
		list->iov->iov_base = (char *)list->iov->iov_base + len;
		list->iov->iov_len -= len;
	}
	return true;
}

bool iov_read(struct iov_list *list, void *to, size_t len)
{
	if (len <= list->len)
		iov_read_at(list, 0, to, len);
	return iov_skip(list, len);
}

bool iov_write(struct iov_list *list, const void *from, size_t len)
{
	if (len <= list->len)
		iov_write_at(list, 0, from, len);
	return iov_skip(list, len);
}

void iov_truncate(struct iov_list *list, size_t len)
{
	while (list->len > len) {
		struct iovec *last = &list->iov[list->count - 1];
		size_t cut = MIN(last->iov_len, list->len - len);

		last->iov_len -= cut;
		list->len -= cut;
		list->count -= last->iov_len == 0;
	}
}
