/* A snapshot's state file is a run of records, each with a kind, a version and a checksum. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define SNAPSHOT_VERSION 1
#define RECORD_MAX (16 * MIB)

/* The paths of drives, TAPs and sockets. Only the front process writes or believes this one. */
#define RECORD_PATHS "SBXPATHS"
#define RECORD_STATE "SBXSTATE"
/* In a file of its own. */
#define RECORD_WORKING_SET "SBXPAGES"

void record_append(struct buffer *file, const char *kind, const void *data, size_t len);
/* 1 with the record in out and *offset past it; 0 if another kind is there; or -1. */
int record_read(int fd, uint64_t *offset, const char *kind, struct buffer *out, struct error *err);
