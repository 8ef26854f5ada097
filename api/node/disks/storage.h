/* Files in the storage, where a copy is a reflink if the filesystem has them. */
#pragma once

#include "lib/base/error.h"

/* In the name of a file that is not complete yet. */
#define STORAGE_UNFINISHED "~"

int storage_open_folder(const char *parent, const char *name, struct error *err);
int storage_create_folder(const char *parent, const char *name, struct error *err);
/* With the files in it. One that does not exist is no error. */
void storage_remove_folder(const char *parent, const char *name);
/* Calls visit for each name in the folder; it may remove that name. */
void storage_list(const char *path, void (*visit)(void *context, const char *name), void *context);

int storage_open_file(int folder, const char *name, int mode, struct error *err);
/* Gives the new file, open for writing. It shares no writable state with the source. */
int storage_clone(int source_fd, int folder, const char *name, struct error *err);
/*
 * The same, for a file that has just been written and is about to be read. A reflink would write it
 * to the disk and read it back, so a small one is copied in the page cache.
 */
int storage_clone_warm(int source_fd, int folder, const char *name, struct error *err);
/* The same, but the name appears only once the copy is complete and durable. */
int storage_publish(int source_fd, int folder, const char *name, struct error *err);
/* Syncs a file, and then gives it a name that lasts. */
int storage_rename(int folder, const char *old, const char *new, struct error *err);
/* For files that are never written again. It replaces what has the new name. */
int storage_link(int from, const char *old, int to, const char *new, struct error *err);
/* With every file in it. */
int storage_sync_folder(int folder, struct error *err);
/* Removes what a crash has left unfinished in a folder. */
void storage_tidy(const char *path);
