/* The search for an account's secrets on a disk that is about to be handed on, by an errand. */
#pragma once

#include "api/core/call.h"
#include "api/model/secrets/telltales.h"
#include "api/node/node.h"

struct disk_review {
	struct errand errand;
	struct disk_search search;
	struct hold *source;
	struct sandbox_spec original;
	json_t *secrets;
	struct buffer choices;
	struct telltales telltales;
	struct call *call;
	struct event *timer; /* that ends the errand with the call */
};

/* Holds the disk's folder, and keeps the call. */
void disk_review_open(struct disk_review *review, struct call *call, const char *parent,
		      const char *id);
/*
 * Takes the input's "leaveOut" and "keep", and the secrets that this sandbox or its account has.
 * Without this call nothing is searched for. It answers if it gives false.
 */
bool disk_review_aim(struct disk_review *review, const struct sandbox_spec *original);
/* Job. Before the errand. */
int disk_review_prepare(struct disk_review *review, struct error *err);
/* Answers with the files that were found, or with the failure. refusal says what was not done. */
void disk_review_fail(struct disk_review *review, const char *refusal, const struct error *failure);
void disk_review_close(struct disk_review *review);
