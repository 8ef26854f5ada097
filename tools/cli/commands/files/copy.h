/* The two directions of sbx cp. */
#pragma once

#include "tools/cli/client/remote_path.h"
#include "tools/cli/options/args.h"

int copy_in(const struct client *client, const struct args *args, const char *source,
	    const struct remote_path *destination, struct error *err);
int copy_out(const struct client *client, const struct args *args, const struct remote_path *source,
	     const char *destination, struct error *err);

/*
 * Where source goes, as with cp -r: under its own name if destination is a directory or ends in
 * '/'. NULL if it goes to destination itself, as "DIR/." always does. The caller frees it.
 */
char *copy_path_inside(const char *source, const char *destination, bool is_directory);
