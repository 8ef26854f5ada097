/* An OCI archive around one layer, which is hashed and never read. */
#pragma once

#include <jansson.h>

#include "lib/archive/tar.h"

/* Where the layer stands in the file. */
#define OCI_ARCHIVE_LAYER_OFFSET TAR_BLOCK

/* Writes the rest of the file. settings are as image_settings gives them. */
int oci_archive_finish(int fd, uint64_t layer_size, const json_t *settings, struct error *err);
