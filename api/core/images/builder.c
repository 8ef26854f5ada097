#include "api/core/images/builder.h"

#include <inttypes.h>

#include "lib/base/embed.h"
#include "lib/base/fdio.h"

#define LISTING_MAX (256 * KIB)
#define NAMES_MAX 256
#define ROOM_CHECK_BYTES (8 * MIB)

EMBED_FILE(builder_script, "api/core/images/builder.sh")

/* Where a step's standard output goes: into a file, or with -1 into the buffer. */
struct step {
	struct builder *builder;
	int fd;
	uint64_t size, max;
	struct buffer text;
};

static int on_output(void *context, unsigned stream, struct wire_field bytes, struct error *err)
{
	struct step *step = context;
	uint64_t before = step->size;

	if (stream == 2) {
		build_log_add(&step->builder->log, bytes.data, bytes.len,
			      &step->builder->watch.cancelled);
		return 0;
	}
	if ((step->size += bytes.len) > step->max)
		return fault_set(err, FAULT_TOO_LARGE,
				 "the builder's output exceeds %" PRIu64
				 " MiB; make the image smaller",
				 step->max / MIB);
	if (step->fd < 0) {
		buffer_append(&step->text, bytes.data, bytes.len);
		return 0;
	}
	if (write_full(step->fd, bytes.data, bytes.len) < 0)
		return error_set(err, errno, "store the image");
	return step->size / ROOM_CHECK_BYTES == before / ROOM_CHECK_BYTES
		       ? 0
		       : storage_require_room(err);
}

static int explain(const struct builder *builder, int status, struct error *err)
{
	autofree char *complaint = build_log_complaint(&builder->log);

	if (status == EXIT_TIMED_OUT)
		return fault_set(err, FAULT_INVALID,
				 "the build ran out of time; \"timeoutMs\" gives it more");
	return fault_set(err, FAULT_INVALID, "the build failed: %s%s", complaint,
			 strcasestr(buffer_text(&builder->log.last), "no space left on device")
				 ? "; \"diskMib\" gives it more room"
			 : strstr(complaint, "status 137") || strstr(complaint, "killed")
				 ? "; if it ran out of memory, \"memoryMib\" gives it more"
				 : "");
}

/* The script's first arguments are the step's name and the Dockerfile's. Takes the others over. */
static int run(struct step *step, const char *name, json_t *others, struct error *err)
{
	struct builder *builder = step->builder;
	json_t *arguments = given(builder->input, "buildArg");
	autojson json_t *argv = json_pack("[ssssss]", "bash", "-c", builder_script, "builder", name,
					  text_field(builder->input, "dockerfile"));

	json_array_extend(argv, others);
	json_decref(others);
	json_array_append_new(argv, json_string("--"));
	(json_is_array(arguments) ? json_array_extend : json_array_append)(argv, arguments);
	builder->has_exited = false;

	int status =
		guest_run(builder->sandbox_id,
			  &(struct guest_command){ argv, clock_ms_until(builder->deadline_ns) + 1,
						   on_output, step },
			  err);

	builder->has_exited = status == 0 || status == 1;
	return status <= 0 ? status : explain(builder, status, err);
}

int builder_prepare(struct builder *builder, int context_fd, struct error *err)
{
	struct step step = { builder, -1, .max = LISTING_MAX };

	if (guest_unpack(builder->sandbox_id, context_fd, "/build/context", err) < 0) {
		err->code = err->code == FAULT_SANDBOX_FAILED ? FAULT_INVALID : err->code;
		return error_prefix(err, "unpack the context");
	}

	int result = run(&step, "prepare", json_array(), err);
	autobuffer struct buffer text = step.text;

	for (char *rest = text.len ? text.data : NULL, *line; (line = strsep(&rest, "\n"));) {
		const char *name = text_after(line, "from "), *id = text_after(line, "cached ");

		if (name && json_object_size(builder->names) < NAMES_MAX)
			json_object_set_new(builder->names, name, json_true());
		if (id)
			json_object_set_new(builder->cached, id, json_true());
	}
	return result;
}

int builder_send_image(struct builder *builder, const char *id, int archive_fd, struct error *err)
{
	autofree char *folder = xasprintf(BUILDER_CACHE_FOLDER "/incoming/%s", id);

	builder->has_exited = false;
	return guest_unpack(builder->sandbox_id, archive_fd, folder, err);
}

int builder_build(struct builder *builder, const json_t *own, uint64_t max, struct error *err)
{
	autoclose int archive = storage_open_scratch(err);
	struct step step = { builder, archive, .max = max };

	if (archive < 0)
		return -1;

	json_t *others = json_pack("[ss]", text_field(builder->input, "target"),
				   flag_or(builder->input, "noCache", false) ? "true" : "false");

	for (size_t i = 0; i < json_array_size(own); i++)
		json_array_extend(others, json_array_get(own, i));
	return run(&step, "build", others, err) ?: take_fd(&archive);
}
