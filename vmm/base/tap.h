#pragma once

#include "lib/base/error.h"

/* Attaches to the named TAP, which the kernel creates if we may and it does not exist. */
int tap_open(const char *name, struct error *err);
/* Checks a TAP's descriptor and sets it up for virtio-net. */
int tap_prepare(int fd, struct error *err);
int tap_set_offloads(int fd, unsigned offloads);
