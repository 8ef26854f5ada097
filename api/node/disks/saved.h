/*
 * A saved guest: a folder with a disk and, if it has a state file, the memory of that same moment.
 * Templates, snapshots and stopped sandboxes all are one. Only disks are ever written again, so
 * copies share all else by hard links: the page cache stays shared, and space comes back with the
 * last link. A running sandbox keeps links to the memory files that its monitor maps.
 */
#pragma once

#include "lib/proto/control.h"

/* A base and its layers, as many as a monitor takes. */
#define SAVED_MEMORY_FILES_MAX 9

/* kind is FILE_MEMORY or FILE_MAPPED. The caller frees the name. */
char *saved_name(const char *kind, unsigned index);
unsigned saved_count(int folder, const char *kind);
void saved_unlink(int folder, const char *kind);
/* Replaces the files of that kind in the target. Gives their number. */
int saved_link(int from, const char *from_kind, int to, const char *to_kind, struct error *err);
/* The kernel and its modules, where the source has them. */
int saved_link_boot_files(int from, int to, struct error *err);

/* Memory that is stale does not count. */
bool saved_has_memory(int folder);
/* A guest's memory is stale if it may hold a removed secret. It is then neither saved nor restored.
 */
bool saved_is_stale(int folder);
int saved_mark_stale(int folder, struct error *err);
/* For before a boot. Any saved memory goes with the mark. */
int saved_clear_stale(int folder, struct error *err);
/* Adds the state, the memory and the modules, under the names that a monitor loads them by. */
int saved_open(int folder, struct descriptors *fds, struct error *err);
/* For before the disk changes: saved memory is good only with the disk of its moment. */
int saved_drop_memory(int folder, struct error *err);
/* The same in two steps, for a change that may not come about. A crash in between drops it. */
int saved_set_memory_aside(int folder, struct error *err);
void saved_settle_memory(int folder, bool is_still_good);
/* Gives a folder that has no saved memory all but the disk of another, durably. */
int saved_copy_memory(int from, int to, struct error *err);
