/* SSH's encoding of numbers, strings and Ed25519 public keys (RFC 4251, RFC 8709). */
#pragma once

#include "lib/base/buffer.h"

#define SSH_KEY_TYPE "ssh-ed25519"
/* Of a seed, and of a public key. */
#define SSH_KEY_SIZE 32

void ssh_put_number(struct buffer *out, uint32_t value);
void ssh_put_string(struct buffer *out, const void *data, size_t len);
void ssh_put_text(struct buffer *out, const char *text);
void ssh_put_public_key(struct buffer *out, const uint8_t key[SSH_KEY_SIZE]);
/* As in a .pub file, with no newline. */
void ssh_format_public_key(struct buffer *out, const uint8_t key[SSH_KEY_SIZE]);
