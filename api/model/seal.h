/*
 * What must not be readable in the database is sealed with AES-256-GCM, under a key that only root
 * can read from the disk. The stored form is base64 of: version (1), nonce, ciphertext, tag.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

#define SEAL_KEY_SIZE 32

/* Before any of what follows. */
void seal_init(const uint8_t key[SEAL_KEY_SIZE]);

/* The caller frees the text. */
char *seal_bytes(const void *data, size_t len);
char *seal_text(const char *text);
char *seal_json(const json_t *value);
/* These fail if it was altered, or sealed under another key. */
bool unseal_bytes(const char *sealed, struct buffer *out);
json_t *unseal_json(const char *sealed);

/* The same as bytes, under a key of the caller's. Both append. */
void seal_under(const uint8_t key[SEAL_KEY_SIZE], const void *data, size_t len, struct buffer *out);
bool unseal_under(const uint8_t key[SEAL_KEY_SIZE], const void *sealed, size_t len,
		  struct buffer *out);
/* A key for this purpose alone. */
void seal_derive_key(const char *purpose, uint8_t key[SEAL_KEY_SIZE]);

/* Hexadecimal digits that only this node or cluster can derive from text, and a NUL. At most 64. */
void seal_fingerprint(const char *text, char *hex, size_t digits);
