/* What template.c, which keeps the templates, shares with template_study.c. */
#pragma once

#include <limits.h>

#include "api/node/parts.h"

struct template
{
	LIST_ENTRY(template) link;
	struct node *node;
	/* KIT-ACCOUNT-IMAGE, the options that select it, -ipv6 if it has a firewall, and .EDITION
	 */
	char name[NAME_MAX + 1];
	unsigned generation;
	bool ready, obsolete;
	bool needs_boot; /* it was unusable, and so may be whatever it could be grown from */
	uint64_t bytes, disk_mib, used_ns;
	struct sandbox_spec spec; /* once it has been made or has had a lesson */

	/* What its sandboxes have read, for its next edition. */
	struct buffer reads;
	uint64_t rests_until_ns;
	unsigned tries;

	/* While it is being made, by a machine that is no sandbox. */
	bool building;
	struct job job;
	char builder_id[MACHINE_ID_SIZE];
	struct machine builder;
	struct hold *image;
	struct waiters waiters;
	struct event *progress_timer;
	uint64_t started_ns;
	struct hold *smaller;	  /* which it is grown from, in place of a boot */
	struct hold *predecessor; /* which serves until this one is ready */
	struct buffer lessons;
};

/* Of a name without its edition. */
size_t template_key_length(const char *name);
/* 0 for one that has learnt nothing. */
unsigned long template_edition(const char *name);
/* Adds it if there is none. */
struct template *template_find(struct node *node, const char *name);
/* The one that new sandboxes get, or NULL. */
struct template *template_current_edition(struct node *node, const char *name);
void template_examine(struct template *template);
void template_start_job(struct template *template, const struct sandbox_spec *wanted,
			struct job job);
unsigned template_seconds_taken(const struct template *template);
void template_give_up(struct template *template);
bool template_is_built_for_nobody(const struct template *template);
void templates_trim(struct node *node);

/* A lesson's handler, and the study timer's. */
void template_take_reads(struct node *node, const char *name, const struct sandbox_spec *spec,
			 const struct buffer *reads);
void templates_study(evutil_socket_t fd, short what, void *context);
