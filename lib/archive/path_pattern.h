/* Patterns for the paths of a tree, which are relative to its top. */
#pragma once

#include <stdbool.h>

/* Each part is matched as by the shell, and a part of two stars stands for any number of them. */
bool path_pattern_matches(const char *pattern, const char *path);
/*
 * As a line of .gitignore does: with no slash before its end it matches at any depth, and with one
 * at its end only a folder. A walk must skip what is below a path that it excludes.
 */
bool path_pattern_excludes(const char *pattern, const char *path, bool is_folder);
