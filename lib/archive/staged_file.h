/*
 * A file that takes its name only once it is complete, so readers see the old one or the new one.
 * Where the filesystem allows, it has no name until then, and even a kill leaves nothing behind.
 * Functions give 0, or -1 with errno.
 */
#pragma once

#include <stdbool.h>

#define STAGED_NAME_SIZE 32

struct staged_file {
	int fd;	    /* -1: there is none */
	int dir_fd; /* borrowed */
	char temporary[STAGED_NAME_SIZE];
};

/* Its mode is 0600. */
int staged_file_open(struct staged_file *file, int dir_fd);
/* Replaces what has that name, and never follows a link there. */
int staged_file_commit(struct staged_file *file, const char *name);
void staged_file_discard(struct staged_file *file);

/* The same for an entry that the caller makes, under a name from the first of these. */
void staged_name(char temporary[STAGED_NAME_SIZE]);
bool staged_is_name(const char *name);
int staged_rename(int dir_fd, const char *temporary, const char *name);

#define autodiscard __attribute__((cleanup(staged_file_discard)))
