/* Finds secrets in bytes: those of which the host has sent telltales, and keys by their form. */
#pragma once

#include <stdbool.h>

#include "lib/proto/telltale.h"

#define SECRET_SEARCH_HINTS (UINT16_MAX + 1)

struct secret_search {
	uint8_t salt[TELLTALE_SALT_SIZE];
	const struct telltale *telltales;	 /* in the order of their heads */
	uint32_t first[SECRET_SEARCH_HINTS + 1]; /* the index at which each head starts */
	size_t longest;
};

struct secret_find {
	enum {
		FOUND_NOTHING,
		FOUND_UNLESS_PACKAGED, /* packages have keys for their tests, and any short word */
		FOUND_SURELY,
	} weight;
	uint32_t label;
};

/* It sorts telltales, and keeps using them. */
void secret_search_init(struct secret_search *search, const void *salt, struct telltale *telltales,
			size_t count);
/* Both replace *find only with a weightier one. The second gives -1 with errno. */
void secret_search_bytes(const struct secret_search *search, const char *data, size_t len,
			 struct secret_find *find);
int secret_search_file(const struct secret_search *search, int fd, struct secret_find *find);
