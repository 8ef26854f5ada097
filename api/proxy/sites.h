/* The hosted ports, in memory, with the connections that are open to each. */
#pragma once

#include "api/daemon.h"
#include "api/store/port_rows.h"

#define SITES_OF_SANDBOX_MAX 64

struct site {
	LIST_ENTRY(site) link;
	struct daemon *daemon;
	struct port_row row;
	LIST_HEAD(, visit) visits;
	LIST_HEAD(, upstream) idle; /* the newest first */
	unsigned tunnel_count, visit_count;
};

int sites_load(struct daemon *daemon, struct error *err);
struct site *sites_find(struct daemon *daemon, const char *label);
/* A sandbox's sites, in no order: start with NULL. */
struct site *sites_next_of(struct daemon *daemon, const char *sandbox_id, struct site *after);

/* Stores row. One that is hosted already keeps its name and its token; the others get theirs. */
struct site *sites_host(struct daemon *daemon, struct port_row row, struct error *err);
/* Its name and its token are gone for good, and its connections are cut. */
int sites_revoke(struct site *site, struct error *err);
/* Those that the sandbox has hosted by itself. */
int sites_revoke_from_inside(struct daemon *daemon, const char *sandbox_id, struct error *err);
/* For when rows have been deleted. */
void sites_forget_unstored(struct daemon *daemon);
/* For a sandbox that is deleted, which takes its rows with it. */
void sites_forget_sandbox(struct daemon *daemon, const char *sandbox_id);
