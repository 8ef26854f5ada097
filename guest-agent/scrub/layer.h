/* The root's files as an image's layer: a tar archive with their owners, devices and attributes. */
#pragma once

#include "guest-agent/base/worker.h"

/* Writes it to a drive from the request's offset on, and answers an ITEM with its size. */
int layer_write(struct worker *worker, int drive, struct error *err);
