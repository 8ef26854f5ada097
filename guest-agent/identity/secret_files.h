/* An environment's files. They live on tmpfs, and their paths only lead there. */
#pragma once

#include "lib/proto/wire.h"

/* Puts those of a start message in place of the last one's. */
int secret_files_apply(const struct wire_frame *start, struct error *err);
