#pragma once

#include "api/node/node.h"

/*
 * Job. Boots the builder, which has no files yet, and saves it under this name among the templates.
 * learnt has the ranges of its disk that it reads first, and may be empty.
 */
int template_build(struct machine *builder, const char *name, const struct buffer *learnt,
		   struct error *err);

/* The same with no boot, from the template of that name, which differs only in its smaller disk. */
int template_grow(struct machine *builder, const char *name, const char *smaller,
		  struct error *err);
