/* The hosted ports, in memory, with the connections that are open to each. */
#pragma once

#include "api/core/core.h"

struct site {
	LIST_ENTRY(site) link;
	struct core *core;
	struct port_row row;
	LIST_HEAD(, visit) visits;
	LIST_HEAD(, upstream) idle; /* the newest first */
	unsigned tunnel_count, visit_count;
	bool prefers_localhost; /* its server has refused the site's own name, and taken that */
	bool is_stored;		/* only during a review */
};

struct site *sites_find(const char *label);
/* A sandbox's sites, or with NULL all, in no order: start with NULL. */
struct site *sites_next_of(const char *sandbox_id, struct site *after);

/* Makes those what is stored. One that has ended, or is no longer public, loses its connections. */
void sites_review(struct core *core, const char *sandbox_id);
void sites_forget_sandbox(const char *sandbox_id);
