/* Which files are those in which shells and other programs keep what was typed. */
#pragma once

#include <stdbool.h>

/* The usual ones, which are histories in any folder. They end with NULL. */
extern const char *const history_usual_names[];

bool history_is_usual(const char *name);
/* A quick test that the name of every history passes. */
bool history_may_be(const char *name);
/* These two take a path that is relative to a home. */
bool history_may_be_below(const char *folder);
bool history_is_in_home(const char *path);
