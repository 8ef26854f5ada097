/* The hosted ports, in memory, with the connections that are open to each. */
#pragma once

#include "api/core/core.h"

#define SITE_HOST_SIZE 256

struct site {
	LIST_ENTRY(site) link;
	struct core *core;
	struct port_row row;
	LIST_HEAD(, visit) visits;
	LIST_HEAD(, upstream) idle; /* the newest first */
	unsigned tunnel_count, visit_count;
	char key_id[MACHINE_ID_SIZE]; /* of one that is not stored, and lasts while that key does */
	char asked_as[SITE_HOST_SIZE]; /* the name by which its server is always asked; or empty */
	bool prefers_localhost; /* its server has refused the site's own name, and taken that */
	bool is_stored;		/* only during a review */
};

struct site *sites_find(const char *label);
/* A sandbox's sites, or with NULL all, in no order: start with NULL. */
struct site *sites_next_of(const char *sandbox_id, struct site *after);

/* Makes those what is stored. One that has ended, or is no longer public, loses its connections. */
void sites_review(struct core *core, const char *sandbox_id);
/* It may take the place of another such site of the sandbox. NULL if all of those are in use. */
struct site *sites_put_unstored(struct core *core, const struct port_row *row, const char *key_id,
				const char *asked_as);
void sites_forget_sandbox(const char *sandbox_id);
