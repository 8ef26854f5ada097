/* The whole configuration as one document: GET /vm/config, --config-file, and in snapshots. */
#pragma once

#include "vmm/config/config.h"

struct config_section {
	const char *name;     /* its key in the document, and its route */
	const char *id_field; /* for a list, the field that names each item; otherwise NULL */
	config_setter *put;
};

typedef int config_visitor(void *context, const struct config_section *section, json_t *body,
			   struct error *err);

/* Calls visit for each section of the document, and for each item of those that are lists. */
int config_walk(json_t *document, config_visitor *visit, void *context, struct error *err);

json_t *config_to_json(const struct vm_config *config);
json_t *machine_to_json(const struct machine_config *machine);
json_t *balloon_to_json(const struct balloon_config *balloon);

/* Changes those buckets of limits that the field has. */
void limits_from_json(struct fields *f, const char *name, struct limiter_rates *limits);
