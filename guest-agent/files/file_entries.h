/* Requests about the names in directories. */
#pragma once

#include <sys/stat.h>

#include "guest-agent/base/worker.h"

worker_task file_entries_list, file_entries_stat, file_entries_move, file_entries_remove;
worker_task file_entries_make_directory, file_entries_list_tree;

/* The request's permission bits. */
mode_t file_entries_mode(const struct worker *worker, mode_t fallback);
/* Makes the missing directories above path. */
int file_entries_make_parents(const char *path, struct error *err);
/* The same with path itself, and those that it makes belong to this user. */
int file_entries_make_for(const char *path, const char *user, struct error *err);
/* The fields of an ITEM, but for its name. whole_path leads to it from the working directory. */
void file_entries_put(struct worker *worker, int dir_fd, const char *path, const char *whole_path,
		      const struct stat *st);
