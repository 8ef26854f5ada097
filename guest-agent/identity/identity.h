/* What makes a restored copy a machine of its own: random state, time, name and environment. */
#pragma once

#include "lib/proto/ssh_wire.h"
#include "lib/proto/wire.h"

struct identity {
	bool applied; /* until then, no command runs */
	int random_fd;
	uint8_t host_key_seed[SSH_KEY_SIZE];
	struct buffer defaults; /* the ENV, USER and CWD fields of the last start message */
};

int identity_init(struct identity *identity, struct error *err);
/* May be repeated, as after each restore. */
int identity_apply(struct identity *identity, const struct wire_frame *start, struct error *err);

/* Fills one of the files in /etc that we provide with the two texts and a newline. -1 with errno.
 */
int identity_write_file(const char *path, const char *before, const char *value);

/* What applies where a request does not say otherwise. */
static inline struct wire_frame identity_defaults(const struct identity *identity)
{
	return (struct wire_frame){ .payload = identity->defaults.data,
				    .len = identity->defaults.len };
}
