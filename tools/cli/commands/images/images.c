#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/archive/staged_file.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/client/tree_upload.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/images/image_call.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/table.h"
#include "tools/cli/local/image_makers.h"

#define PASSWORD_MAX (8 * KIB)

static int import(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	const char *file = operands[1];
	autoclose int fd =
		text_equal(file, "-") ? dup(STDIN_FILENO) : open(file, O_RDONLY | O_CLOEXEC);
	json_t *settings = args->body;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "open %s", file);
	json_object_set_new(settings, "env", image_assignments(args));
	if (!S_ISDIR(st.st_mode))
		return show_field(args, image_upload(client, operands[0], fd, settings, err),
				  "name");
	/* Our archives have no owners or devices, which a root filesystem needs. */
	if (faccessat(fd, "index.json", F_OK, 0) < 0)
		return error_set(err, 0,
				 "the folder %s is no OCI layout; for a root filesystem: "
				 "tar -C %s -c . | sbx image import %s -",
				 file, file, operands[0]);

	autofree char *path = image_path(operands[0], "", settings);

	return show_field(args,
			  image_call(client, (struct call){ "PUT", .path = path },
				     &(struct tree_source){ .folder = file }, err),
			  "name");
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

static int pull(const struct client *client, struct args *args, char **operands, struct error *err)
{
	json_t *request = args->body;

	json_object_update_new(
		request, json_pack("{so so sO* sb}", "reference", json_from_text(operands[0]),
				   "name", json_from_text(operands[1] ?: operands[0]), "username",
				   json_object_get(args->named, "username"), "plainHttp",
				   json_object_get(args->named, "plain-http") != NULL));
	if (json_object_get(args->named, "password-stdin") && add_password(request, err) < 0)
		return -1;
	return show_field(args, image_pull(client, request, false, err), "name");
}

static int build(const struct client *client, struct args *args, char **operands, struct error *err)
{
	const char *tag = json_string_value(json_object_get(args->named, "tag"));

	if (tag && operands[1])
		return error_set(err, 0,
				 "give the name with -t or before the folder, and not both");
	if (tag)
		return show_field(args, image_from_dockerfile(client, args, tag, operands[0], err),
				  "name");
	if (operands[1])
		return show_field(
			args, image_from_dockerfile(client, args, operands[0], operands[1], err),
			"name");
	if (!image_is_recipe(operands[0]))
		return error_set(err, 0,
				 "there is no recipe \"%s\"; there are debian, docker, desktop, "
				 "code, interpreter and builder. "
				 "For a Dockerfile, write: sbx image build NAME FOLDER, or sbx "
				 "build -t NAME FOLDER",
				 operands[0]);
	return show_field(args, image_from_recipe(client, operands[0], args->body, err), "name");
}

static int commit(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	autofree char *path = client_sandbox_path(operands[0], "/commit", err);

	json_object_set_new(args->body, "name", json_from_text(operands[1]));
	return path ? show_field(args,
				 image_call(client,
					    (struct call){ "POST", path, .body = args->body }, NULL,
					    err),
				 "name")
		    : -1;
}

static int write_piece(void *fd, const char *data, size_t len, struct error *err)
{
	return write_full(*(int *)fd, data, len) < 0 ? error_set(err, errno, "write the archive")
						     : 0;
}

/* The file gets its name only when it is complete. */
static int export(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	const char *target = operands[1];
	autofree char *path = image_path(operands[0], "/archive", NULL);
	autofree char *for_parent = xstrdup(target), *for_leaf = xstrdup(target);
	autoclose int dir_fd = open(dirname(for_parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
	autodiscard struct staged_file file = { .fd = -1 };
	struct call call = { "GET", path, .on_bytes = write_piece,
			     .context = &(int){ STDOUT_FILENO } };
	struct stat st;

	if (text_equal(target, "-"))
		return isatty(STDOUT_FILENO)
			       ? error_set(err, 0, "an archive is not for a terminal; name a file")
			       : client_call(client, &call, err);
	if (lstat(target, &st) == 0 && !S_ISREG(st.st_mode))
		return error_set(err, 0,
				 "%s is no regular file; name one, or - for standard output",
				 target);
	if (dir_fd < 0 || staged_file_open(&file, dir_fd) < 0)
		return error_set(err, errno, "write %s", target);
	call.context = &file.fd;
	call.counted_as = "received";
	if (client_call(client, &call, err) < 0)
		return -1;
	if (fchmod(file.fd, 0644) < 0 || staged_file_commit(&file, basename(for_leaf)) < 0)
		return error_set(err, errno, "write %s", target);
	return 0;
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
	if (json_object_get(args->named, "quiet")) {
		table_print_column(images, "name");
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

static int inspect(const struct client *client, struct args *args, char **operands,
		   struct error *err)
{
	return show_json(args,
			 client_ask_about(client, "GET", "images", operands[0], "", NULL, err));
}

static int remove_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_all(client, "images", operands, json_object_get(args->named, "force"));
}

int command_image(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "import", "NAME FILE", 2, 2, import },
		{ "pull", "REF [NAME]", 1, 2, pull },
		{ "build", "NAME CONTEXT, or debian|docker|desktop|code|interpreter|builder", 1, 2,
		  build },
		{ "commit", "ID NAME", 2, 2, commit },
		{ "export", "NAME FILE", 2, 2, export },
		{ "ls", "", 0, 0, list },
		{ "inspect", "NAME", 1, 1, inspect },
		{ "rm", "NAME...", 1, INT_MAX, remove_each },
		{ 0 },
	};

	return verbs_run("image", verbs, args, err);
}
