/* The lines of a .dockerignore. They only save sending files: the builder applies them again. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Gives its patterns as an array. One that starts with '!' is an exception. */
json_t *docker_ignore_parse(const char *text);
/* As tree_pack takes it. The first argument is that array. */
bool docker_ignore_leaves_out(void *patterns, const char *name, bool is_folder);
