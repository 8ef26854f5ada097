#include "api/front/e2b/build.h"

#include <unistd.h>

#include "api/base/fiber.h"
#include "api/front/e2b/dockerfile.h"
#include "api/front/e2b/step.h"
#include "api/front/e2b/templates.h"
#include "api/front/e2b/uploads.h"
#include "lib/archive/tar.h"
#include "lib/base/fdio.h"

#define LOG_MAX (4 * MIB)
#define LOG_ENTRY_COST 256
#define LINE_LENGTH_MAX (8 * KIB)
#define PIECE_SIZE (512 * KIB)
#define E2B_BASE_IMAGE "e2bdev/base"
#define DISK_MIB_LEAST 4096
#define DISK_MIB_SPARE 2048
#define TRIAL_MS 600000

struct piece {
	int fd;
	uint64_t offset;
	char *data;
	ssize_t len;
};

static void add_line(struct template_build *build, const char *line, size_t len)
{
	static const char full[] = "The rest of the log is left out";

	if (build->log_bytes > LOG_MAX)
		return;
	build->log_bytes += len + LOG_ENTRY_COST;
	json_array_append_new(build->log,
			      json_pack("{so ss so}", "timestamp", json_from_time(clock_wall_ns()),
					"level", "info", "message",
					build->log_bytes > LOG_MAX ? json_string(full)
								   : json_from_bytes(line, len)));
}

/* Buildah begins each instruction with "STEP N/M: ", and that of several stages with "[N/M] "
 * first. */
static void note_step(struct template_build *build, const struct dockerfile *file, const char *line)
{
	size_t stages = json_object_size(file->hashes) + 1;
	autofree char *start =
		stages > 1 ? xasprintf("[%zu/%zu] STEP ", stages, stages) : xstrdup("STEP ");
	const char *number = text_after(line, start);

	if (number)
		build->step = json_integer_value(
			json_array_get(file->step_of, strtoul(number, NULL, 10) - 1));
}

static void add_output(struct template_build *build, const struct dockerfile *file,
		       const char *text)
{
	struct buffer *rest = &build->unfinished_line;

	buffer_printf(rest, "%s", text);
	for (size_t len;
	     (len = strcspn(buffer_text(rest), "\n")) < rest->len || len >= LINE_LENGTH_MAX;) {
		len = MIN(len, LINE_LENGTH_MAX);
		note_step(build, file, rest->data);
		add_line(build, rest->data, len);
		buffer_consume(rest, len + (rest->data[len] == '\n'));
	}
}

/* Gives the image's description. */
static json_t *follow(struct step *step, struct template_build *build,
		      const struct dockerfile *file)
{
	json_t *image = NULL;

	for (json_t *event; (event = step_next_event(step, UINT64_MAX)); json_decref(event)) {
		const char *message = given_text(event, "message");

		if (message)
			add_line(build, message, strlen(message));
		add_output(build, file, text_field(event, "text"));
		image = image ?: json_incref(given(event, "image"));
	}
	return image;
}

static void read_piece(void *context)
{
	struct piece *piece = context;

	piece->len = pread(piece->fd, piece->data, PIECE_SIZE, (off_t)piece->offset);
}

static void close_file(void *fd)
{
	close_fd(fd);
}

static bool send_upload(struct step *step, const char *hash)
{
	autofree char *data = xcalloc(1, PIECE_SIZE);
	struct piece piece = { uploads_open(step->request, hash), .data = data };
	autobuffer struct buffer head = { 0 }, padding = { 0 };

	if (piece.fd < 0)
		return request_refuse(
			step->request, 400,
			"the files with the hash %s have not been uploaded; build again", hash);

	uint64_t size = file_size(piece.fd);

	tar_put_header(&head, &(struct tar_entry){ TAR_FILE, hash, .mode = 0644, size });
	tar_put_padding(&padding, size);

	bool goes_on = step_send(step, head.data, head.len, false);

	for (; goes_on && piece.offset < size; piece.offset += piece.len) {
		fiber_aside(read_piece, &piece, PIECE_SIZE);
		goes_on = piece.len > 0 ? step_send(step, data, piece.len, false)
					: request_refuse(step->request, 500,
							 "an upload could not be read");
	}
	fiber_aside(close_file, &piece.fd, PIECE_SIZE);
	return goes_on && step_send(step, padding.data, padding.len, false);
}

static bool send_context(struct step *step, const struct dockerfile *file)
{
	autobuffer struct buffer archive = { 0 };
	const char *hash;
	json_t *unused;

	json_object_foreach(file->hashes, hash, unused)
		if (!send_upload(step, hash))
			return false;
	tar_put_header(&archive,
		       &(struct tar_entry){ TAR_FILE, "Dockerfile", .mode = 0644, file->text.len });
	buffer_append(&archive, file->text.data, file->text.len);
	tar_put_padding(&archive, file->text.len);
	tar_put_end(&archive);
	return step_send(step, archive.data, archive.len, true);
}

static json_t *find_template(struct request *request, const char *name)
{
	autojson json_t *options = templates_resolve(request, name);

	if (given(options, "from"))
		request_refuse(request, 400,
			       "%s is a snapshot, and a template is built from an image; 'sbx "
			       "image commit' makes one",
			       name);
	return given(options, "image")
		       ? ask(request, "getImage", "{sO}", "image", given(options, "image"))
		       : NULL;
}

/* The builder has no logins, so a private image is pulled first. */
static json_t *find_source(struct request *request)
{
	const json_t *login = given(request->input, "fromImageRegistry");
	const char *image = given_text(request->input, "fromImage"),
		   *key = given_text(login, "serviceAccountJson");

	if (!image || text_equal(image, E2B_BASE_IMAGE) ||
	    text_equal(image, E2B_BASE_IMAGE ":latest"))
		return find_template(request, given_text(request->input, "fromTemplate") ?: "base");
	if (login && !succeeds(ask(request, "pullImage", "{ss ss ss}", "reference", image,
				   "username", key ? "_json_key" : text_field(login, "username"),
				   "password", key ?: text_field(login, "password"))))
		return NULL;
	return json_pack("{ss}", "name", image);
}

static json_t *server_of(const json_t *input, const json_t *source)
{
	if (!given(input, "startCmd") && !given(input, "readyCmd"))
		return json_pack("{sO* sO*}", "start", given(source, "start"), "ready",
				 given(source, "ready"));

	autofree char *start = dockerfile_login_command(text_field(input, "startCmd")),
		      *ready = dockerfile_login_command(text_field(input, "readyCmd"));

	return json_pack("{ss ss}", "start", start, "ready", ready);
}

static json_t *make_image(struct request *request, struct template_build *build,
			  const json_t *source)
{
	__attribute__((cleanup(dockerfile_free))) struct dockerfile file;
	autostep struct step step = { 0 };
	struct error err;

	if (dockerfile_write(&file, text_field(source, "name"),
			     text_or_null(text_field(source, "user")),
			     given(request->input, "steps"), &err) < 0) {
		request_refuse(request, 400, "%s", err.text);
		return NULL;
	}

	json_t *input = server_of(request->input, source);

	json_object_update_new(input,
			       json_pack("{sO sb sO}", "image", given(build->record, "image"),
					 "noCache", flag_or(request->input, "force", false), "cpus",
					 given(build->record, "cpus")));
	step_open(&step, request, "buildImage", input, NULL);
	return send_context(&step, &file) ? follow(&step, build, &file) : NULL;
}

/* A start command that fails should fail the build, and the first sandbox should not wait for it.
 */
static bool try_out(struct request *request, struct template_build *build)
{
	static const char line[] = "Starting the template's server";
	json_t *options =
		json_pick(build->record,
			  (const char *const[]){ "image", "cpus", "memoryMib", "diskMib", NULL });

	add_line(build, line, strlen(line));
	json_object_update_new(options, json_pack("{si ss sb}", "ttlMs", TRIAL_MS, "onExpiry",
						  "delete", "noEnv", true));

	autojson json_t *sandbox = ask_with(request, "createSandbox", options, NULL);

	/* For a key that may not delete it, its lifetime does. */
	return sandbox &&
	       (succeeds(ask(request, "deleteSandbox", "{sO}", "sandbox", given(sandbox, "id"))) ||
		request_forgive(request, 403));
}

bool build_run(struct request *request, struct template_build *build)
{
	autojson json_t *source = find_source(request),
			*image = source ? make_image(request, build, source) : NULL;

	if (!image)
		return false;

	uint64_t disk_mib = ALIGN_UP(
		number_field(image, "diskMib") + MAX(build->free_disk_mib, DISK_MIB_SPARE), 1024);

	build->has_image = true;
	json_object_update_new(build->record,
			       json_pack("{sI so}", "diskMib",
					 (json_int_t)MAX(disk_mib, DISK_MIB_LEAST), "createdAt",
					 json_from_time(clock_wall_ns())));
	if (!given(image, "start") || try_out(request, build))
		return templates_set_tags(request, build->name, build->tags, build->record);

	struct refusal cause = request->refusal;

	succeeds(ask(request, "deleteImage", "{sO}", "image", given(image, "name")));
	request->refusal = cause;
	return false;
}
