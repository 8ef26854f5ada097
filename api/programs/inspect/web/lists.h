/* Header values that are lists with commas. */
#pragma once

#include <stdbool.h>

#define TOKEN_SIGNS "!#$%&'*+-.^_`|~"

bool list_has(const char *list, const char *wanted, int (*compare)(const char *, const char *));
/* Empty items are allowed. */
bool list_is_of_tokens(const char *list);
