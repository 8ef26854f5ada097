#include <limits.h>

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"

#define SCREENSHOT_MAX (32 * MIB)

static int post(const struct client *client, struct args *args, const char *route,
		const char *field, struct error *err)
{
	json_t *answer =
		client_ask_sandbox(client, "POST", args->operands[0], route, args->body, err);

	return show_field(args, answer, field);
}

static int print_link(const struct client *client, struct args *args, char **operands,
		      struct error *err)
{
	return post(client, args, "/desktop/links", "url", err);
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = {
		{ "ID", "id" }, { "CREATED", "createdAt" }, { "EXPIRES", "expiresAt" }, { 0 }
	};
	autofree char *path = client_sandbox_path(args->operands[0], "/desktop/links", err);

	if (!path)
		return -1;
	return show_table(args, client_list_field(client, path + strlen("/v1/"), "links", "", err),
			  columns);
}

static int revoke_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/desktop/links", err);

	return path ? client_delete_each(client, path + strlen("/v1/"), operands) : -1;
}

static int gather(void *context, const char *data, size_t len, struct error *err)
{
	struct buffer *picture = context;

	if (len > SCREENSHOT_MAX - picture->len)
		return error_set(err, 0, "the screenshot exceeds 32 MiB");
	buffer_append(picture, data, len);
	return 0;
}

static int take_screenshot(const struct client *client, struct args *args, char **operands,
			   struct error *err)
{
	autofree char *path = client_sandbox_path(args->operands[0], "/desktop/screenshot", err);
	autobuffer struct buffer picture = { 0 };
	struct call call = { "GET", path, .on_bytes = gather, .context = &picture };

	if (!path || client_call(client, &call, err) < 0)
		return -1;

	FILE *file = text_equal(operands[0], "-") ? stdout : fopen(operands[0], "we");
	bool is_written = file && fwrite(picture.data, 1, picture.len, file) == picture.len;

	if (file && file != stdout && fclose(file) != 0)
		is_written = false;
	return is_written ? 0 : error_set(err, errno, "write %s", operands[0]);
}

static int use_mouse(const struct client *client, struct args *args, char **operands,
		     struct error *err)
{
	uint64_t x, y;

	if (!text_to_number(operands[0], INT_MAX, &x) || !text_to_number(operands[1], INT_MAX, &y))
		return error_set(err, 0, "give X and Y as pixels from the left and from the top");
	json_object_update_new(args->body, json_pack("{ss si si}", "action", args->operands[1], "x",
						     (int)x, "y", (int)y));
	return post(client, args, "/desktop/mouse", NULL, err);
}

static int type_text(const struct client *client, struct args *args, char **operands,
		     struct error *err)
{
	json_object_set_new(args->body, "text", json_from_text(operands[0]));
	return post(client, args, "/desktop/keyboard", NULL, err);
}

static int press_keys(const struct client *client, struct args *args, char **operands,
		      struct error *err)
{
	json_t *keys = json_array();

	while (*operands)
		json_array_append_new(keys, json_from_text(*operands++));
	json_object_set_new(args->body, "keys", keys);
	return post(client, args, "/desktop/keyboard", NULL, err);
}

int command_desktop(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "", "", 0, 0, print_link },
		{ "ls", "", 0, 0, list },
		{ "revoke", "LINK...", 1, INT_MAX, revoke_each },
		{ "screenshot", "FILE", 1, 1, take_screenshot },
		{ "click", "X Y", 2, 2, use_mouse },
		{ "move", "X Y", 2, 2, use_mouse },
		{ "down", "X Y", 2, 2, use_mouse },
		{ "up", "X Y", 2, 2, use_mouse },
		{ "type", "TEXT", 1, 1, type_text },
		{ "keys", "KEY...", 1, INT_MAX, press_keys },
		{ 0 },
	};

	return verbs_run_at("desktop ID", verbs, 1, args, err);
}
