/* sbx image build NAME CONTEXT */

#include <fcntl.h>
#include <limits.h>

#include "lib/archive/tar.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/images/docker_ignore.h"
#include "tools/cli/commands/images/image_call.h"
#include "tools/cli/io/input_file.h"

#define EXTRAS ".sandboxer-build"
#define TEXT_MAX (4 * MIB)
#define SECRET_MAX MIB

static void put_extra(struct buffer *entries, const char *name, const char *data, size_t len)
{
	autofree char *path = xasprintf(EXTRAS "/%s", name);

	tar_put_header(entries, &(struct tar_entry){ TAR_FILE, path, .mode = 0600, len });
	buffer_append(entries, data, len);
	tar_put_padding(entries, len);
}

/* Gives the text, or NULL. With a CR in them, a heredoc's lines would be other commands. */
static char *put_text_file(struct buffer *entries, const char *name, const char *path,
			   struct error *err)
{
	autojson json_t *file = json_object();
	autobuffer struct buffer text = { 0 };

	if (input_file_into(file, "text", path, TEXT_MAX, err) < 0)
		return NULL;
	for (const char *at = text_field(file, "text"); *at; at++)
		buffer_append(&text, at, !text_after(at, "\r\n"));
	put_extra(entries, name, buffer_text(&text), text.len);
	return xstrdup(buffer_text(&text));
}

/* As Docker has it. With only an id, that names a variable or else a file. */
static int put_secret(struct buffer *entries, const char *spec, struct error *err)
{
	autofree char *copy = xstrdup(spec);
	const char *id = NULL, *file = NULL, *variable = NULL, *type = "file";
	autobuffer struct buffer bytes = { 0 };

	for (char *rest = copy, *pair; (pair = strsep(&rest, ","));) {
		const char *key = strsep(&pair, "=");
		const char **field = text_equal(key, "id")     ? &id
				     : text_equal(key, "env")  ? &variable
				     : text_equal(key, "type") ? &type
				     : text_equal(key, "src") || text_equal(key, "source") ? &file
											   : NULL;

		if (!field || !pair)
			return error_set(err, 0,
					 "--secret: write id=ID,src=FILE or id=ID,env=NAME");
		*field = pair;
	}
	if (!id || !text_is_name(id, NAME_MAX, "-_.") || *id == '.')
		return error_set(err, 0,
				 "--secret: give an id of letters, digits, '-', '_' and '.', with "
				 "no '.' first");
	if (!variable && (text_equal(type, "env") || (!file && getenv(id))))
		variable = file ?: id;

	const char *value = variable ? getenv(variable) : NULL;

	if (variable && !value)
		return error_set(err, 0, "--secret: %s is not set here", variable);
	if (value)
		buffer_append(&bytes, value, strlen(value));
	else if (read_file_at(AT_FDCWD, file ?: id, &bytes, SECRET_MAX) < 0)
		return error_set(err, errno, "--secret: read %s, of up to 1 MiB", file ?: id);

	autofree char *name = xasprintf("secrets/%s", id);

	put_extra(entries, name, buffer_text(&bytes), bytes.len);
	return 0;
}

static char *find_dockerfile(const struct args *args, const char *context)
{
	autofree char *usual = xasprintf("%s/Dockerfile", context),
		      *other = xasprintf("%s/Containerfile", context);

	return xstrdup(text_or_null(text_field(args->named, "file"))
			       ?: access(usual, F_OK) < 0 && access(other, F_OK) == 0 ? other
										      : usual);
}

/* Gives the patterns of what is not sent, or NULL. */
static json_t *put_extras(struct buffer *entries, const struct args *args, const char *context,
			  struct error *err)
{
	autofree char *dockerfile = find_dockerfile(args, context);
	autofree char *own = xasprintf("%s.dockerignore", dockerfile),
		      *common = xasprintf("%s/.dockerignore", context);
	const char *ignore_file = access(own, F_OK) == 0      ? own
				  : access(common, F_OK) == 0 ? common
							      : NULL;
	autofree char *steps = put_text_file(entries, "Dockerfile", dockerfile, err),
		      *ignored = NULL;
	const json_t *secrets = json_object_get(args->named, "secret");

	if (!steps && err->code == ENOENT)
		error_remedy(err, "name the Dockerfile with -f");
	if (!steps ||
	    (ignore_file && !(ignored = put_text_file(entries, "dockerignore", ignore_file, err))))
		return NULL;
	for (size_t i = 0; i < json_array_size(secrets); i++)
		if (put_secret(entries, json_string_value(json_array_get(secrets, i)), err) < 0)
			return NULL;

	json_t *patterns = docker_ignore_parse(ignored ?: "");

	json_array_append_new(patterns, json_string(EXTRAS));
	return patterns;
}

static int provide_builder(const struct client *client, struct error *err)
{
	struct call call = { "GET", .path = "/v1/images/sandboxer%2Fbuilder" };

	if (client_call(client, &call, err) == 0 || call.status != 404)
		return 0;
	log_line("making the image that builds others; this happens once");

	autojson json_t *image = image_from_recipe(client, "builder", NULL, err);

	return image ? 0 : -1;
}

json_t *image_from_dockerfile(const struct client *client, struct args *args, const char *name,
			      const char *context, struct error *err)
{
	autoclose int folder = open(context, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	autobuffer struct buffer entries = { 0 };
	autojson json_t *ignored = NULL;

	if (folder < 0) {
		error_set(err, errno, "open the context %s", context);
		return NULL;
	}
	if (!(ignored = put_extras(&entries, args, context, err)) ||
	    provide_builder(client, err) < 0)
		return NULL;
	json_object_update(args->body, args->sandbox);
	json_object_set_new(args->body, "buildArg", image_assignments(args));

	autofree char *path = image_path(name, "/build", args->body);

	return image_call(
		client, (struct call){ "POST", .path = path },
		&(struct tree_source){ context, docker_ignore_leaves_out, ignored, &entries }, err);
}
