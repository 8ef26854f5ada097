/*
 * Reads a span that is plain, gzip, zstd or xz, going by its first bytes, since labels lie.
 * libarchive's filters would not do: they skip gzip's checksum, and stop quietly at garbage.
 */
#pragma once

#include <sys/types.h>

#include "api/programs/image/base/span.h"

struct decoder;

struct decoder *decoder_open(const struct span *span, struct report *report, struct error *err);
bool decoder_is_plain(const struct decoder *decoder);
/* The next bytes, valid until the next call. 0 comes only after the last member or frame. */
ssize_t decoder_read(struct decoder *decoder, const void **data, struct error *err);
void decoder_close(struct decoder **decoder);

#define autodecoder __attribute__((cleanup(decoder_close)))
