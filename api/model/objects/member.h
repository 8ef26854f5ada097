/* A node of a cluster, as it last described itself. */
#pragma once

#include "api/model/objects/rows.h"
#include "lib/net/endpoint.h"

/* Stored. */
enum draining {
	DRAINING_NO,
	DRAINING_UNTIL_RESTART,
	DRAINING_YES,
};

#define WARM_IMAGES_MAX 120
#define MEMBER_SILENT_MS 3000

struct member {
	char id[MACHINE_ID_SIZE], name[NAME_SIZE];
	char address[ENDPOINT_TEXT_SIZE], version[32];
	uint64_t seen_ns, silent_ms; /* both by the database's clock */
	bool is_lost;
	enum draining draining;

	bool is_accepting; /* it is not stopping, and has disk space and monitors left */
	uint64_t memory_limit_mib, memory_used_mib, sandboxes;
	char warm_images[WARM_IMAGES_MAX * MACHINE_ID_SIZE + 1]; /* ids, each after a space */
};

struct members {
	struct member *all;
	size_t count;
};

#define for_each_member(each, members)                                                             \
	for (struct member * (each) = (members)->all; (each) != (members)->all + (members)->count; \
	     (each)++)

/* It reports a few times a second. */
static inline bool member_is_present(const struct member *member)
{
	return member && !member->is_lost && member->silent_ms < MEMBER_SILENT_MS;
}

/* Or NULL. */
struct member *members_find(const struct members *members, const char *id);
bool member_has_room(const struct member *member, uint64_t memory_mib);

struct wish {
	uint64_t memory_mib;
	const char *image_id;
	const char *favourite; /* the id of a node that is taken if it has room; or "" */
	const char *asker;     /* wins a tie, since that saves a hop */
	const char *refusers;  /* ids of those that are not to be asked again */
};

/* The better of two that have room, drawn by this number; or NULL. */
struct member *members_choose(const struct members *members, const struct wish *wish,
			      uint64_t chance);
/* The same one for the same text on every node, for as long as it is present; or NULL. */
struct member *members_choose_by_text(const struct members *members, const char *text);
