/* An operand of the form ID:PATH, and the URLs for it. */
#pragma once

#include "lib/base/buffer.h"
#include "tools/cli/client/client.h"

struct remote_path {
	char sandbox[64]; /* or the volume */
	const char *collection;
	const char *path; /* "." for none, which is the user's home */
	const char *user; /* may be NULL */
};

/* False for a local path. "./a:b" is one. command has any "user", or "inVolume". */
bool remote_path_parse(struct remote_path *remote, const char *operand, const json_t *command);
/* For the route "/files" + route. parameters is "", or starts with '&'. The caller frees it. */
char *remote_path_url(const struct remote_path *remote, const char *route, const char *parameters);
