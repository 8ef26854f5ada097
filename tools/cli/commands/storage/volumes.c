/* sbx volume */
#include <limits.h>

#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/commands/verbs.h"
#include "tools/cli/io/table.h"

static int post(const struct client *client, struct args *args, const char *name, struct error *err)
{
	json_object_set_new(args->body, "name", json_from_text(name));
	return show_field(args, client_ask(client, "POST", "/v1/volumes", args->body, err), "name");
}

static int create(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	return post(client, args, operands[0], err);
}

static int clone_volume(const struct client *client, struct args *args, char **operands,
			struct error *err)
{
	json_object_set_new(args->body, "from", json_from_text(operands[0]));
	return post(client, args, operands[1], err);
}

/* Adds the fields that the table shows. */
static void describe(json_t *volume)
{
	json_t *users = json_array(), *user;
	char size[SIZE_TEXT_SIZE];
	size_t i;

	json_array_foreach(json_object_get(volume, "usedBy"), i, user)
		json_array_append_new(
			users,
			json_sprintf("%s%s",
				     text_or_null(text_field(user, "sandboxName"))
					     ?: text_field(user, "sandboxId"),
				     json_is_true(json_object_get(user, "readOnly")) ? ":ro" : ""));
	json_object_set_new(volume, "usedBy", users);
	json_object_set_new(volume, "size",
			    json_string(table_size(size, number_field(volume, "sizeMib") * MIB)));
}

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	static const struct column columns[] = {
		{ "NAME", "name" },
		{ "SIZE", "size" },
		{ "CREATED", "createdAt" },
		{ "USED BY", "usedBy" },
		{ 0 },
	};
	json_t *volumes = client_list(client, "volumes", "", err);

	if (volumes && !args->json && json_object_get(args->named, "quiet")) {
		table_print_column(volumes, "name");
		return show_field(args, volumes, NULL);
	}
	for (size_t i = 0; !args->json && i < json_array_size(volumes); i++)
		describe(json_array_get(volumes, i));
	return show_table(args, volumes, columns);
}

static int inspect(const struct client *client, struct args *args, char **operands,
		   struct error *err)
{
	return show_json(args,
			 client_ask_about(client, "GET", "volumes", operands[0], "", NULL, err));
}

static int remove_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_all(client, "volumes", operands,
				 json_object_get(args->named, "force"));
}

static int as_for_sandbox(const struct client *client, struct args *args, char **operands,
			  struct error *err)
{
	const char *verb = args->operands[0];

	if (json_object_get(args->command, "user"))
		return error_set(
			err, 0,
			"a volume has no users; its files belong to whoever has its top folder");
	json_object_set_new(args->command, "inVolume", json_true());
	args->operands++;
	args->operand_count--;
	return (text_equal(verb, "cp")	   ? command_cp
		: text_equal(verb, "sync") ? command_sync
					   : command_files)(args, err);
}

int command_volume(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "create", "NAME", 1, 1, create },
		{ "clone", "NAME NEW", 2, 2, clone_volume },
		{ "ls", "", 0, 0, list },
		{ "inspect", "NAME", 1, 1, inspect },
		{ "rm", "NAME...", 1, INT_MAX, remove_each },
		{ "cp", "SRC DST", 2, 2, as_for_sandbox },
		{ "sync", "FOLDER NAME:PATH", 2, 2, as_for_sandbox },
		{ "files", "ls|stat|cat|put|mkdir|rm|mv NAME:PATH", 2, 3, as_for_sandbox },
		{ 0 },
	};

	return verbs_run("volume", verbs, args, err);
}
