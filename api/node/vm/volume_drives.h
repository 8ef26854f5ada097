/*
 * A machine's volumes, as drives. A template has a tiny disk on each, and its copies are restored
 * with the real ones. These are for jobs.
 */
#pragma once

#include "api/node/node.h"
#include "lib/proto/control.h"

#define VOLUME_DRIVE "volume%zu"

/* Adds a descriptor for each, under its drive's name. */
int volume_drives_open(struct machine *machine, struct descriptors *fds, struct error *err);
/* For the start message. */
void volume_drives_put(struct buffer *fields, const struct machine *machine);
/* For before its monitor is ended: has the guest write them out, if it has one and that will. */
void volume_drives_release(struct machine *machine);
