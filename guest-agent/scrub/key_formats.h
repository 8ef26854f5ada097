/* Secrets that are known by their form, whoever's they are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* This many bytes from the start of one are enough to know it. */
#define KEY_FORMATS_SPAN 512

/* As PEM, OpenSSH, OpenPGP, PuTTY or age write it; also within JSON or source code. */
bool key_formats_have_private_key(const char *data, size_t len);
/* A whole file in PKCS #1, PKCS #8 or SEC 1, of which these are the first bytes. */
bool key_formats_is_der_key(const char *data, size_t len, uint64_t file_size);
/* An API key, a hosted port's token, a share code or a recovery code. */
bool key_formats_have_own_token(const char *data, size_t len);
