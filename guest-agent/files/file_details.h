/* What E2B's clients know of a file beyond a listing's usual fields, and may set. */
#pragma once

#include <sys/stat.h>

#include "guest-agent/base/worker.h"

/* Adds them to the ITEM in worker->out, if the request wants them. path is from the working
 * directory. */
void file_details_put(struct worker *worker, const char *path, const struct stat *st);
/* Sets the request's attributes on a file that is being written. */
int file_details_set_attributes(const struct worker *worker, int fd);
/* Sets the owner, the group and the mode that the request has. */
worker_task file_details_change;
