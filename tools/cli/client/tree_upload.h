/* A call whose body is a folder, as a tar archive. */
#pragma once

#include "tools/cli/client/client.h"

int tree_upload(const struct client *client, const char *folder, struct call *call,
		struct error *err);
