#include "tools/cli/client/remote_path.h"

#include <ctype.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

bool remote_path_parse(struct remote_path *remote, const char *operand, const json_t *command)
{
	size_t len = strcspn(operand, ":");

	if (!operand[len] || len >= sizeof(remote->sandbox) || !isalnum((uint8_t)*operand))
		return false;
	*remote = (struct remote_path){
		.collection = json_object_get(command, "inVolume") ? "volumes" : "sandboxes",
		.path = operand[len + 1] ? operand + len + 1 : ".",
		.user = json_string_value(json_object_get(command, "user")),
	};
	memcpy(remote->sandbox, operand, len);
	return text_is_name(remote->sandbox, len, "-_.");
}

char *remote_path_url(const struct remote_path *remote, const char *route, const char *parameters)
{
	autobuffer struct buffer query = { 0 };

	client_add_parameter(&query, "path", remote->path);
	if (remote->user)
		client_add_parameter(&query, "user", remote->user);
	return xasprintf("/v1/%s/%s/files%s?%s%s", remote->collection, remote->sandbox, route,
			 query.data + 1, parameters);
}
