/* From what a client shows to who it is. Each gives 1, 0 for what is not valid now, or -1. */
#pragma once

#include "api/core/core.h"
#include "api/model/objects/caller.h"

#define PASS_LINK_MINUTES 10

int caller_from_key(struct core *core, const char *secret, struct caller *caller,
		    struct error *err);
int caller_from_key_id(struct core *core, const char *id, struct caller *caller, struct error *err);
int caller_from_pass(struct core *core, enum pass_kind kind, const char *secret,
		     struct pass_row *pass, struct caller *caller, struct error *err);
/* The sandbox with this id, which its socket vouches for. */
int caller_from_inside(struct core *core, int64_t account, const char *id, const char *token,
		       struct caller *caller, struct error *err);

/*
 * The secret of a sign-in, for the caller to free. It has the port, since whoever takes one that
 * the daemon has left hears from its open pages.
 */
char *sign_in_secret(const char *cookie, const char *csrf, unsigned port);
