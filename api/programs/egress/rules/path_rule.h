/*
 * Whether a request's path is at or beneath a rule's. Servers read paths in many ways, so a rule
 * that allows goes by the narrowest reading, and one that denies by the widest.
 */
#pragma once

#include <stdbool.h>

/* Whether no server could take it to lead elsewhere, as with "..". path has no query. */
bool path_is_plain(const char *path);
bool path_is_surely_under(const char *path, const char *rule);
bool path_may_be_under(const char *path, const char *rule);
