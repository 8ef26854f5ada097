/* A call whose body is a folder, as a tar archive. */
#pragma once

#include "tools/cli/client/client.h"

struct tree_source {
	const char *folder;
	/* These may be NULL. The first is as tree_pack takes it. */
	bool (*is_left_out)(void *context, const char *name, bool is_folder);
	void *context;
	const struct buffer *first_entries;
};

int tree_upload(const struct client *client, const struct tree_source *source, struct call *call,
		struct error *err);
