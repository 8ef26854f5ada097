/* Undoes a content coding, a bounded piece at a time. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

struct decoder;

/* For gzip, deflate, br or zstd. NULL for any other name. */
struct decoder *decoder_new(const char *coding);
/* Which may be NULL. */
void decoder_free(struct decoder *decoder);
/* Consumes input, and appends up to max bytes. There may be more only if it appends that many. */
bool decoder_run(struct decoder *decoder, struct buffer *input, size_t max, struct buffer *out);
/* Whether its input may end here. */
bool decoder_is_complete(const struct decoder *decoder);
/* The most that it may come to hold, or 0 for NULL. */
size_t decoder_memory(const struct decoder *decoder);
