/* What makes a restored copy a machine of its own: random state, time, name and environment. */
#pragma once

#include "lib/wire.h"

enum identity_file {
	FILE_HOSTNAME,
	FILE_HOSTS,
	FILE_MACHINE_ID,
	FILE_RESOLV_CONF,
	IDENTITY_FILES
};

struct identity {
	bool applied; /* until then, no command runs */
	int random_fd;
	int files[IDENTITY_FILES];
	struct buffer environment; /* ENV fields, as the last start message had them */
};

int identity_init(struct identity *identity, struct error *err);
/* May be repeated, as after each restore. */
int identity_apply(struct identity *identity, const struct wire_frame *start, struct error *err);
