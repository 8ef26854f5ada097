/* The headers or the trailers of one message, in either version of HTTP. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

#define HEADERS_BYTES_MAX (64 * KIB)
#define HEADERS_MAX 256

struct header {
	char *name, *value;
	bool is_sensitive; /* it holds a secret */
};

/* All zeroes is an empty one. */
struct header_list {
	struct header *all;
	unsigned count, capacity;
	size_t bytes;
	bool is_too_large; /* and so lacks some */
};

#define for_each_header(each, list)                                                                \
	for (struct header * (each) = (list)->all; (each) && (each) < (list)->all + (list)->count; \
	     (each)++)

void headers_add(struct header_list *list, const char *name, size_t name_len, const char *value,
		 size_t value_len);
/* In place of any of that name, and whatever the limits. */
void headers_set(struct header_list *list, const char *name, const char *value);
void headers_remove(struct header_list *list, const char *name);
/* The first one's value, or NULL. */
const char *headers_get(const struct header_list *list, const char *name);
unsigned headers_count(const struct header_list *list, const char *name);
void headers_free(struct header_list *list);

bool header_is(const struct header *header, const char *name);
