/*
 * An operation is one thing that a user can ask. describe.py makes a row here of each in
 * api/openapi.yaml, and a function op_NAME carries it out.
 */
#pragma once

#include <jansson.h>

#include "build/gen/operations.h"

struct call;

/* The first two follow from the file, and the rest are its x-traits. */
enum trait {
	TRAIT_PUBLIC = 1 << 0,
	TRAIT_STREAMS_BODY = 1 << 1,
	TRAIT_FROM_INSIDE = 1 << 2,	 /* a sandbox may ask this about itself */
	TRAIT_ALL_SANDBOXES = 1 << 3,	 /* not for a key that is limited to some */
	TRAIT_ALL_ENVIRONMENTS = 1 << 4, /* likewise */
	TRAIT_WHOLE_ACCOUNT = TRAIT_ALL_SANDBOXES | TRAIT_ALL_ENVIRONMENTS,
	TRAIT_MONITORS = 1 << 5, /* not for a sandbox with monitoring off */
	/* Otherwise the audit log has every request but a GET, and every refusal. */
	TRAIT_AUDITED = 1 << 6,
	TRAIT_UNAUDITED = 1 << 7,
	TRAIT_ANY_KEY = 1 << 8,
	TRAIT_WHILE_STOPPING = 1 << 9,
	TRAIT_FOR_CODE = 1 << 10,	/* executed code may call it by default */
	TRAIT_NEVER_FOR_CODE = 1 << 11, /* it would give the code a key, or more runs */
	TRAIT_PASSIVE = 1 << 12,	/* it neither wakes an idle sandbox nor keeps one awake */
	/* A key with "ownOnly" may ask this in spite of TRAIT_ALL_SANDBOXES: it shows no sandbox of
	 * others. */
	TRAIT_FOR_OWN_ONLY = 1 << 13,
	TRAIT_PLACED = 1 << 14, /* it makes a sandbox, so a cluster chooses a node for it */
	TRAIT_DESCRIBES_CLIENT = 1 << 15, /* another node must be told who the client is */
};

struct operation {
	const char *id;
	const char *method, *pattern; /* by which the audit log knows it, too */
	void (*run)(struct call *call);
	unsigned scopes; /* all of them; with none, nobody may unless a trait says so */
	unsigned traits;
	unsigned status; /* of an answer in one piece */
	/*
	 * The schema of its input, as JSON; or NULL for any value. The input is one object with the
	 * body's fields and the parameters, whose "x-in" says where a request has them.
	 */
	const char *schema_text;
	json_t *schema;
};

/* They end with an empty one. */
extern struct operation operations[];

/* Or NULL. */
struct operation *operation_named(const char *id);
json_t *operation_schema(struct operation *operation);

/* For tools: objects by operationId and by a tool's name. Nobody changes them. */
json_t *catalog_operations(void);
json_t *catalog_tools(void);
