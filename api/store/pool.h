/* Files in the pool, where a copy is a reflink if the filesystem has them. */
#pragma once

#include "lib/base/error.h"

/* In the name of a file that is not complete yet. */
#define POOL_UNFINISHED "~"

int pool_open_folder(const char *parent, const char *name, struct error *err);
int pool_create_folder(const char *parent, const char *name, struct error *err);
/* With the files in it. One that does not exist is no error. */
void pool_remove_folder(const char *parent, const char *name);
/* Calls visit for each name in the folder; it may remove that name. */
void pool_list(const char *path, void (*visit)(void *context, const char *name), void *context);

int pool_open_file(int folder, const char *name, int mode, struct error *err);
/* Gives the new file, open for writing. It shares no writable state with the source. */
int pool_clone(int source_fd, int folder, const char *name, struct error *err);
/*
 * The same, for a file that has just been written and is about to be read. A reflink would write it
 * to the disk and read it back, so a small one is copied in the page cache.
 */
int pool_clone_warm(int source_fd, int folder, const char *name, struct error *err);
/* The same, but the name appears only once the copy is complete and durable. */
int pool_publish(int source_fd, int folder, const char *name, struct error *err);
/* Syncs a file, and then gives it a name that lasts. */
int pool_rename(int folder, const char *old, const char *new, struct error *err);
/* For files that are never written again. It replaces what has the new name. */
int pool_link(int from, const char *old, int to, const char *new, struct error *err);
/* With every file in it. */
int pool_sync_folder(int folder, struct error *err);
/* Removes what a crash has left unfinished in a folder. */
void pool_tidy(const char *path);

/* Of its filesystem, or 0 if that cannot be told. */
uint64_t pool_size_mib(void);
/* ENOSPC if so little is free that running guests need it all. */
int pool_require_room(struct error *err);
