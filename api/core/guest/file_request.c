#include "api/core/guest/file_request.h"

#include <limits.h>

#include "api/core/find.h"
#include "api/core/sandboxes/new_row.h"
#include "api/core/sandboxes/volume_choice.h"
#include "api/node/node.h"

#define VOLUME_MEMORY_MIB 256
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

/* A sandbox with nothing but the volume, which lasts for this one request. */
static void start_in_volume(struct agent_request *request, struct call *call)
{
	struct sandbox_spec *spec = &request->sandbox.spec;
	autojson json_t *options =
		json_pack("{si sI ss sb sb}", "memoryMib", VOLUME_MEMORY_MIB, "diskMib",
			  (json_int_t)(ALIGN_UP(call->core->host->kit.base_image_bytes, MIB) / MIB),
			  "network", "none", "noEnv", true, "snapshots", false);
	struct volume_row volume;

	if (!call->is_answered && find_volume(call, text_field(call->input, "volume"), &volume) &&
	    new_row_read(call, options, &request->sandbox)) {
		volume_choice_set(spec, &volume, WIRE_OWN_VOLUME,
				  text_equal(call->operation->method, "GET"));
		spec->lacks_network_device = true;
	}
	agent_request_start_in_new_sandbox(request, call);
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
					       { "hardLinks", WIRE_TAG_HARD_LINKS },
					       { "asE2b", WIRE_TAG_AS_E2B } };
	static const struct tagged numbers[] = { { "depth", WIRE_TAG_LIMIT },
						 { "uid", WIRE_TAG_UID },
						 { "gid", WIRE_TAG_GID } };
	const char *mode = given_text(call->input, "mode");
	bool is_in_volume = given(call->input, "volume");

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		put_bytes(call, &texts[i], &request->frames);
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (flag_or(call->input, flags[i].name, false))
			wire_put_number(&request->frames, flags[i].tag, 1);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (given(call->input, numbers[i].name))
			wire_put_number(&request->frames, numbers[i].tag,
					number_field(call->input, numbers[i].name));
	for_each_text(pair, given(call->input, "attributes"))
		wire_put_text(&request->frames, WIRE_TAG_ATTRIBUTE, pair);
	if (mode)
		wire_put_number(&request->frames, WIRE_TAG_MODE, strtoul(mode, NULL, 8));
	for_each_text(pattern, given(call->input, "exclude"))
		wire_put_text(&request->frames, WIRE_TAG_EXCLUDE, pattern);
	wire_put_text(&request->frames, WIRE_TAG_EXCLUDE, given_text(call->input, "exclude"));
	wire_put_number(&request->frames, WIRE_TAG_IN_VOLUME, is_in_volume);
	wire_end(&request->frames, 0);
	(is_in_volume ? start_in_volume : agent_request_start)(request, call);
}

void file_request_renew_timeout(struct agent_request *request)
{
	agent_link_set_timeout(request->link, SILENCE_MS_MAX);
}
