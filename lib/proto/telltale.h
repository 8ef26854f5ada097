/*
 * What a scrubbing VM learns of a secret: enough to know it when it sees it. That VM mounts a
 * filesystem which hostile code has written, so it never gets the secret itself.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "lib/base/macros.h"

#define TELLTALE_LEN_MIN 4
#define TELLTALE_SALT_SIZE 16
#define TELLTALE_DIGEST_SIZE 16
#define TELLTALES_MAX (1 << 20)
/* A search ends once it has found more files than this. */
#define TELLTALE_FINDS_MAX 1000

/* What is known by its form. The labels of telltales follow these. */
enum {
	TELLTALE_PRIVATE_KEY,
	TELLTALE_OWN_TOKEN,
};

/* They are sent as they are, since the daemon and its kit are of one build. */
struct telltale {
	uint32_t len;
	uint32_t label;
	uint32_t is_word;    /* so short that it counts only with no letter or digit beside it */
	uint16_t head, tail; /* telltale_hint of its first and its last bytes */
	uint8_t digest[TELLTALE_DIGEST_SIZE]; /* the start of SHA-256 of the salt and the secret */
};

static inline uint16_t telltale_hint(const void *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, TELLTALE_LEN_MIN);
	return word * UINT32_C(0x9e3779b1) >> 16;
}
