/* In a cluster, a node fetches a folder from the bucket before it uses that. */
#pragma once

#include "api/core/call.h"

enum copy_need {
	COPY_TO_READ = 0,
	COPY_TO_CHANGE = 1 << 0,
	COPY_IF_AT_HAND = 1 << 1,  /* it only makes the next ones cheaper */
	COPY_LAST_UPLOAD = 1 << 2, /* that will do if the node with the newest is lost */
};

/* Gives the new item of the list, which may be given an "image" that its disk stems from. */
json_t *copies_want(json_t *wanted, const char *parent, const char *id, unsigned need);
/* Its image, and for each of its volumes what it does with that. */
void copies_want_image(json_t *wanted, const struct sandbox_spec *spec, unsigned need);
void copies_want_volumes(json_t *wanted, const struct sandbox_spec *spec);

/*
 * True if all of them are here, as they always are on one machine. Otherwise waiter is told later.
 * An item with "as" gets that name among the snapshots.
 */
bool copies_provide(struct core *core, json_t *wanted, struct waiter *waiter);
/* The same for one. With false, the call is carried out once more when that is here. */
bool copies_provide_for_call(struct call *call, const char *parent, const char *id, unsigned need);
/* Only looks. */
bool copies_have_newest(struct core *core, const char *parent, const char *id);
bool copies_are_awaiting(const char *id);
/* Whether the bucket has all of it; or null on one machine. */
json_t *copies_in_bucket(struct core *core, const char *id);
/* It was only on a node that has been removed. */
bool copies_are_gone(struct core *core, const char *id);
