#include "api/core/guest/file_request.h"

#include <limits.h>

#include "api/node/node.h"

#define SILENCE_MS_MAX (UINT64_C(10) * 60 * 1000)

struct tagged {
	const char *name;
	enum wire_tag tag;
};

static void put_bytes(struct call *call, const struct tagged *field, struct buffer *frames)
{
	autobuffer struct buffer bytes = { 0 };

	if (!given(call->input, field->name))
		return;
	if (!bytes_from_json(given(call->input, field->name), &bytes))
		call_refuse_field(call, field->name, "has a \"base64\" that is not that");
	else if (!bytes.len || bytes.len >= PATH_MAX || strlen(bytes.data) != bytes.len)
		call_refuse_field(call, field->name, "must have 1 to %d bytes, none of them NUL",
				  PATH_MAX - 1);
	else
		wire_put(frames, field->tag, bytes.data, bytes.len);
}

void file_request_start(struct agent_request *request, struct call *call)
{
	static const struct tagged texts[] = { { "user", WIRE_TAG_USER },
					       { "path", WIRE_TAG_PATH },
					       { "from", WIRE_TAG_PATH },
					       { "to", WIRE_TAG_NEW_PATH } };
	static const struct tagged flags[] = { { "follow", WIRE_TAG_FOLLOW },
					       { "overwrite", WIRE_TAG_OVERWRITE },
					       { "recursive", WIRE_TAG_RECURSIVE },
					       { "hardLinks", WIRE_TAG_HARD_LINKS } };
	const char *mode = given_text(call->input, "mode");

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		put_bytes(call, &texts[i], &request->frames);
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (flag_or(call->input, flags[i].name, false))
			wire_put_number(&request->frames, flags[i].tag, 1);
	if (mode)
		wire_put_number(&request->frames, WIRE_TAG_MODE, strtoul(mode, NULL, 8));
	wire_end(&request->frames, 0);
	agent_request_start(request, call);
}

void file_request_renew_timeout(struct agent_request *request)
{
	agent_link_set_timeout(request->link, SILENCE_MS_MAX);
}
