#include "tools/cli/commands/images/image_call.h"

#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/local/docker_login.h"
#include "tools/cli/local/image_makers.h"

static int on_event(void *context, json_t *event, struct error *err)
{
	const char *text = text_field(event, "text");
	autofree char *log = printable_lines(text, strlen(text));

	fputs(log, stderr);
	if (text_equal(text_field(event, "type"), "imported"))
		*(json_t **)context = json_incref(json_object_get(event, "image"));
	return 0;
}

json_t *image_call(const struct client *client, struct call call, const struct tree_source *source,
		   struct error *err)
{
	json_t *image = NULL;

	call.on_event = on_event;
	call.context = &image;
	if ((source ? tree_upload(client, source, &call, err) : client_call(client, &call, err)) ==
		    0 &&
	    !image)
		error_set(err, 0, "the daemon's answer ended early");
	return image;
}

char *image_path(const char *name, const char *rest, json_t *parameters)
{
	autofree char *path = client_path("images", name);
	autobuffer struct buffer query = { 0 };

	client_add_parameters(&query, parameters);
	return xasprintf("%s%s?%s", path, rest, query.len ? query.data + 1 : "");
}

json_t *image_assignments(const struct args *args)
{
	json_t *pairs = json_array(), *value;
	const char *name;

	json_object_foreach(args->env, name, value)
		json_array_append_new(pairs, json_sprintf("%s=%s", name, json_string_value(value)));
	return pairs;
}

json_t *image_upload(const struct client *client, const char *name, int fd, json_t *settings,
		     struct error *err)
{
	autofree char *path = image_path(name, "", settings);

	return image_call(client,
			  (struct call){ "PUT", path, .upload_fd = &fd, .counted_as = "sent",
					 .expected_bytes = file_size(fd) },
			  NULL, err);
}

bool image_is_recipe(const char *name)
{
	static const char *const recipes[] = { "debian", "docker",	"desktop",
					       "code",	 "interpreter", "builder" };

	for (size_t i = 0; i < ARRAY_SIZE(recipes); i++)
		if (text_equal(name, recipes[i]))
			return true;
	return false;
}

json_t *image_from_recipe(const struct client *client, const char *recipe, json_t *settings,
			  struct error *err)
{
	autojson json_t *own = json_pack("{s[s]}", "env", "LANG=C.UTF-8");
	autoclose int fd = image_build_here(recipe, err);

	json_array_extend(json_object_get(own, "env"), json_object_get(settings, "env"));
	json_object_update_missing(own, settings);
	if (text_equal(recipe, "interpreter") && !json_object_get(own, "start"))
		json_object_update_new(
			own, json_pack("{ss ss}", "start",
				       "exec /usr/local/lib/sandboxer/interpreter --warm", "ready",
				       "test -e /dev/shm/.sandboxer-interpreter-$(id -u)/ready"));
	return fd < 0 ? NULL
		      : image_upload(client,
				     text_equal(recipe, "builder") ? "sandboxer/builder" : recipe,
				     fd, own, err);
}

/* An emulated daemon has another loopback than its user, and may have no uplink. */
static bool is_emulated_here(const struct client *client, const json_t *status)
{
	return client->home && json_is_true(json_object_get(status, "emulated")) &&
	       !nonempty_variable("SANDBOXER_LAB");
}

json_t *image_pull(const struct client *client, json_t *request, bool is_unasked, struct error *err)
{
	autojson json_t *status =
		client_ask(client, "GET", "/v1/status", NULL, &(struct error){ 0 });

	if (!json_object_get(request, "username") && docker_login_add(request, err) < 0)
		return NULL;
	if (!is_emulated_here(client, status))
		return image_call(client, (struct call){ "POST", "/v1/images", .body = request },
				  NULL, err);

	autojson json_t *own = json_pick(
		request, (const char *const[]){ "reference", "username", "password", NULL });
	autojson json_t *settings =
		json_pick(request, (const char *const[]){ "start", "ready", NULL });

	/* The daemon's --allow-internal holds for a pull that is made in its place. */
	json_object_update_new(
		own, json_pack("{sb s{sO* sb}}", "byOperator", true, "rules", "allowed",
			       json_object_get(status, "allowedInternal"), "offline",
			       is_unasked && json_is_true(json_object_get(status, "offline"))));

	autoclose int fd =
		image_pull_here(own, json_is_true(json_object_get(request, "plainHttp")), err);

	return fd < 0 ? NULL : image_upload(client, text_field(request, "name"), fd, settings, err);
}

int obtain_missing_image(const struct client *client, const struct args *args, struct error *err)
{
	const char *name = text_field(args->sandbox, "image");
	autojson json_t *request = json_pack("{ss ss}", "reference", name, "name", name),
			*image = NULL;
	bool is_stock = image_is_recipe(name) && !text_equal(name, "builder");

	if (!strstr(err->text, "image\" names none"))
		return -1;
	log_line("the image %s is not here; %s it", name, is_stock ? "building" : "pulling");
	image = is_stock ? image_from_recipe(client, name, NULL, err)
			 : image_pull(client, request, true, err);
	if (image)
		return 0;
	error_prefix(err, "get the image %s", name);
	return error_remedy(err, "'sbx image ls' lists those that are here");
}
