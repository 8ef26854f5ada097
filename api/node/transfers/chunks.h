/* A file as chunks. Each is 1 MiB at a multiple of that, and the last is filled with zeroes. */
#pragma once

#include "api/node/transfers/objects.h"

/* The names by their places, as decimal text. Those with only zeroes are left out. Or NULL. */
json_t *chunks_scan(const struct transfer *transfer, int fd, struct error *err);
/* An object is a version (1), a nonce, the chunk as zstd under AES-256-GCM, and the tag. */
int chunk_pack(int fd, const char *place, const char *name, struct buffer *object,
	       struct error *err);
/* Writes it where the file has a hole. It fails unless the object was made for this name. */
int chunk_unpack(int fd, const char *place, const char *name, const struct buffer *object,
		 struct error *err);
int chunk_erase(int fd, const char *place, struct error *err);
