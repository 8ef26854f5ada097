/* What the operator can give one sandbox, to study it. */
#pragma once

#include "lib/fields.h"

#define KERNEL_NAME_MAX 63
#define PINNED_CPUS_MAX 32

struct sandbox_options {
	char kernel[KERNEL_NAME_MAX + 1]; /* empty: the kit's */
	char boot_args[1024];		  /* after our own */
	unsigned pinned_cpus[PINNED_CPUS_MAX];
	unsigned pinned_count;
	bool trace;
};

/* They are fields of the sandbox in the API, and are stored in the same form. */
void sandbox_options_read(struct fields *f, struct sandbox_options *options);
json_t *sandbox_options_to_json(const struct sandbox_options *options);
json_t *pinned_cpus_to_json(const struct sandbox_options *options);

bool is_kernel_name(const char *name);
