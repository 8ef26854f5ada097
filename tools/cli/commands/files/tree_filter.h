/* What --exclude and --gitignore leave out of a folder. It lasts until the program ends. */
#pragma once

#include "lib/base/buffer.h"
#include "tools/cli/options/args.h"

struct tree_filter {
	json_t *patterns; /* may be NULL */
	json_t *ignored;  /* a set of paths; NULL without --gitignore */
};

int tree_filter_open(struct tree_filter *filter, const struct args *args, const char *folder,
		     struct error *err);
/* The first argument is the filter. */
bool tree_filter_leaves_out(void *context, const char *name, bool is_folder);
/* Appends the patterns as a query's parameters. */
void tree_filter_add_parameters(const struct args *args, struct buffer *parameters);
