/*
 * Writes guest memory to an empty file. The pagemap tells which pages are no longer those of a
 * file, whoever wrote them: a vCPU, a device or io_uring. So nothing has to be logged meanwhile.
 */
#pragma once

#include "vmm/memory/memory.h"

/*
 * Writes the changed pages while the VM may still run. Until the draft is dropped, a base or a
 * layer must go to that same file, and then only what differs from it is written.
 */
int memory_save_draft(struct memory *memory, int pagemap_fd, int fd, struct error *err);

/* Each describes what it wrote in file, whose extents the caller frees. pagemap_fd may be -1. */
int memory_save_base(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		     struct error *err);
int memory_save_layer(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		      struct error *err);
/* What has changed since memory_note_saved, or else since the start. It is merged into that. */
int memory_save_diff(const struct memory *memory, int pagemap_fd, int fd, struct memory_file *file,
		     struct error *err);
void memory_note_saved(struct memory *memory, int pagemap_fd);
