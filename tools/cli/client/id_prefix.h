/*
 * Any unique prefix serves as an id. Only a word of fewer hexadecimal digits than an id costs a
 * request, once, and if something has that word as its name then that is meant.
 */
#pragma once

#include "tools/cli/client/client.h"

/* collection is the path of a list, after "/v1/". NULL if several ids start with the word. */
char *id_prefix_complete(const struct client *client, const char *collection, const char *word,
			 struct error *err);
/* Completes those in a request's body, in place, and gives its path with them completed, or NULL.
 */
char *id_prefix_complete_call(const struct client *client, const struct call *call,
			      struct error *err);
