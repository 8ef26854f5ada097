/* Which node is to serve a sandbox, for calls and for the gateway. */
#pragma once

#include "api/core/core.h"

/* For how long, and how often, a request waits for a sandbox that is moving. */
#define REACH_WAIT_MS 600000
#define REACH_AGAIN_MS 100

enum reach_way {
	REACH_FAILED = -1,
	REACH_HERE,
	REACH_THERE,
	REACH_LATER,
	REACH_LOST,
};

/*
 * One that has been uploaded becomes this node's if its own is away. With wakes, one that has to be
 * resumed first moves if its node has no room. *there lasts until the loop goes on.
 */
enum reach_way reach_sandbox_row(struct core *core, struct sandbox_row *row, bool wakes,
				 const struct member **there, struct error *err);

enum waking {
	WAKE_NEVER,
	WAKE_IF_ASLEEP,
	WAKE_ALWAYS,
};

/* The same by its id; one that does not exist is here. */
enum reach_way reach_sandbox_id(struct core *core, const char *id, enum waking waking,
				const struct member **there, struct error *err);

/* A node with room for it, or NULL. That then counts as having it. refusers is a list of ids. */
struct member *reach_place(struct core *core, struct wish wish);
/* Another than this one. */
struct member *reach_place_elsewhere(struct core *core, const struct sandbox_spec *spec);

/* These are as the store's functions. */
int reach_find_port(struct core *core, const char *label, struct port_row *row, struct error *err);
int reach_find_ssh_port(struct core *core, uint16_t port, char id[MACHINE_ID_SIZE],
			struct error *err);
/* 0 if none is free. */
uint16_t reach_take_ssh_port(struct core *core, const char *id);
