#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/client/tree_upload.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/table.h"
#include "tools/cli/local/image_makers.h"

#define PROGRESS_MS 3000
#define PASSWORD_MAX (8 * KIB)

struct sending {
	int fd;
	int64_t size; /* -1 for a pipe */
	uint64_t sent, next_report_ns;
};

static ssize_t read_with_progress(void *context, char *data, size_t size, struct error *err)
{
	struct sending *sending = context;
	ssize_t len = client_read(sending->fd, data, size);
	char sent[SIZE_TEXT_SIZE], total[SIZE_TEXT_SIZE];

	if (len < 0)
		return error_set(err, errno, "read the archive");
	sending->sent += len;
	if (!clock_ms_until(sending->next_report_ns)) {
		log_line("sent %s%s%s", table_size(sent, sending->sent),
			 sending->size < 0 ? "" : " of ",
			 sending->size < 0 ? "" : table_size(total, sending->size));
		sending->next_report_ns = clock_deadline(PROGRESS_MS);
	}
	return len;
}

static int keep_imported(void *context, json_t *event, struct error *err)
{
	if (text_equal(text_field(event, "type"), "imported"))
		*(json_t **)context = json_incref(json_object_get(event, "image"));
	return 0;
}

/* folder may be NULL; otherwise it is sent as the body. */
static int call_and_print(const struct client *client, struct args *args, struct call call,
			  const char *folder, struct error *err)
{
	autojson json_t *image = NULL;

	call.on_event = keep_imported;
	call.context = &image;
	if ((folder ? tree_upload(client, folder, &call, err) : client_call(client, &call, err)) <
	    0)
		return -1;
	if (!image)
		return error_set(err, 0, "the daemon's answer ended early");
	if (args->json)
		print_json(image);
	else
		puts(text_field(image, "name"));
	return 0;
}

static int upload(const struct client *client, struct args *args, const char *name, int fd,
		  struct error *err)
{
	autofree char *path = client_path("images", name);
	struct sending sending = { fd, file_size(fd), 0, clock_deadline(PROGRESS_MS) };

	return call_and_print(client, args,
			      (struct call){ "PUT", path, .read_body = read_with_progress,
					     .read_context = &sending },
			      NULL, err);
}

static int import(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	const char *file = operands[1];
	autoclose int fd =
		text_equal(file, "-") ? dup(STDIN_FILENO) : open(file, O_RDONLY | O_CLOEXEC);
	autofree char *path = client_path("images", operands[0]);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "open %s", file);
	if (!S_ISDIR(st.st_mode))
		return upload(client, args, operands[0], fd, err);
	/* Our archives have no owners or devices, which a root filesystem needs. */
	if (faccessat(fd, "index.json", F_OK, 0) < 0)
		return error_set(err, 0,
				 "the folder %s is no OCI layout; for a root filesystem: "
				 "tar -C %s -c . | sbx image import %s -",
				 file, file, operands[0]);
	return call_and_print(client, args, (struct call){ .method = "PUT", .path = path }, file,
			      err);
}

static int add_password(json_t *request, struct error *err)
{
	autobuffer struct buffer text = { 0 };

	if (read_to_end(STDIN_FILENO, &text, PASSWORD_MAX) < 0)
		return error_set(err, errno, "read the password");
	while (text.len && strchr("\r\n", text.data[text.len - 1]))
		text.len--;
	json_object_set_new(request, "password", json_from_bytes(buffer_text(&text), text.len));
	return 0;
}

/* An emulated daemon has another loopback than its user, and may have no uplink. */
static bool is_emulated_here(const struct client *client)
{
	struct error ignored;
	autojson json_t *status = client_ask(client, "GET", "/v1/status", NULL, &ignored);

	return client->home && json_is_true(json_object_get(status, "emulated")) &&
	       !nonempty_variable("SANDBOXER_LAB");
}

/* The daemon's --allow-internal holds for a pull that is made in its place. */
static void add_rules(const struct client *client, json_t *request)
{
	struct error ignored;
	autojson json_t *status = client_ask(client, "GET", "/v1/status", NULL, &ignored);

	json_object_set_new(request, "byOperator", json_true());
	json_object_set_new(
		request, "rules",
		json_pack("{sO*}", "allowed", json_object_get(status, "allowedInternal")));
}

static int pull(const struct client *client, struct args *args, char **operands, struct error *err)
{
	const char *name = operands[1] ?: operands[0];
	bool plain_http = json_object_get(args->named, "plain-http");
	autojson json_t *request = json_pack("{so sO*}", "reference", json_from_text(operands[0]),
					     "username", json_object_get(args->named, "username"));

	if (json_object_get(args->named, "password-stdin") && add_password(request, err) < 0)
		return -1;
	if (is_emulated_here(client)) {
		add_rules(client, request);

		autoclose int fd = image_pull_here(request, plain_http, err);

		return fd < 0 ? -1 : upload(client, args, name, fd, err);
	}
	json_object_set_new(request, "name", json_from_text(name));
	json_object_set_new(request, "plainHttp", json_boolean(plain_http));
	return call_and_print(client, args, (struct call){ "POST", "/v1/images", .body = request },
			      NULL, err);
}

static int build(const struct client *client, struct args *args, char **operands, struct error *err)
{
	if (!text_equal(operands[0], "debian") && !text_equal(operands[0], "desktop") &&
	    !text_equal(operands[0], "code"))
		return error_set(err, 0,
				 "there is no recipe \"%s\"; there are debian, desktop and code",
				 operands[0]);

	autoclose int fd = image_build_here(operands[0], err);

	return fd < 0 ? -1 : upload(client, args, operands[0], fd, err);
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	autojson json_t *images = client_list(client, "images", "", err);
	json_t *image;
	size_t i;

	if (!images ||
	    json_array_insert_new(images, 0,
				  client_ask(client, "GET", "/v1/images/base", NULL, err)) < 0)
		return -1;
	if (args->json) {
		print_json(images);
		return 0;
	}

	int width = table_width(images, "name", "NAME");

	printf("%-*s  %-7s  %10s  %s\n", width, "NAME", "KIND", "SIZE", "CREATED");
	json_array_foreach(images, i, image)
		printf("%-*s  %-7.7s  %6lld MiB  %.19s%s\n", width, text_field(image, "name"),
		       text_field(image, "kind"), number_field(image, "diskMib"),
		       table_cell(image, "createdAt"), i ? "Z" : "");
	return 0;
}

static int remove_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_each(client, "images", operands);
}

int command_image(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "import", "NAME FILE", 2, 2, import },
		{ "pull", "REF [NAME]", 1, 2, pull },
		{ "build", "debian|desktop|code", 1, 1, build },
		{ "ls", "", 0, 0, list },
		{ "rm", "NAME...", 1, INT_MAX, remove_each },
		{ 0 },
	};

	return verbs_run("image", verbs, args, err);
}
