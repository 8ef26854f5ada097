/*
 * A file that takes its name only once it is complete. A VM that has the old file of that name
 * mapped keeps the old one.
 */
#pragma once

#include "lib/base/error.h"

struct new_file {
	char *path; /* NULL if there is none */
	char *temporary_path;
	int fd;
};

int new_file_open(struct new_file *file, const char *path, struct error *err);
/* Renames it into place, durably. */
int new_file_publish(struct new_file *file, struct error *err);
/* Removes it unless it was published. */
void new_file_close(struct new_file *file);

/* A file with no name, on the filesystem that path is on. */
int open_scratch_beside(const char *path, struct error *err);
