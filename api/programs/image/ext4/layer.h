/* Applies a tar archive to a tree, by the rules in the OCI image specification's layer.md. */
#pragma once

#include "api/programs/image/ext4/tree.h"
#include "api/programs/image/formats/tar.h"

/* *content_left is reduced by the sizes of the files, holes included. */
int layer_apply(struct tree *tree, struct tar *tar, uint64_t *content_left, struct error *err);
