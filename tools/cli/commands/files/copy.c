#include "tools/cli/commands/files/copy.h"

#include <libgen.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"

char *copy_path_inside(const char *source, const char *destination, bool is_directory)
{
	autofree char *copy = xstrdup(source);
	const char *name = basename(copy);
	bool ends_in_slash = destination[strlen(destination) - 1] == '/';

	if (!(is_directory || ends_in_slash) || text_equal(name, ".") || text_equal(name, "..") ||
	    text_equal(name, "/"))
		return NULL;
	return xasprintf("%s%s%s", destination, ends_in_slash ? "" : "/", name);
}

int command_cp(struct args *args, struct error *err)
{
	const char *source = args->operands[0], *destination = args->operands[1];
	struct remote_path from, to;
	bool goes_out = remote_path_parse(&from, source, args->command);
	struct client client;

	if (goes_out == remote_path_parse(&to, destination, args->command) || !*source ||
	    !*destination) {
		log_line("one side must be ID:PATH and the other a path here; write ./a:b for a "
			 "local name with a colon");
		return EXIT_USAGE;
	}
	if (goes_out && json_object_get(args->named, "gitignore")) {
		log_line("--gitignore is for a copy from here; use --exclude");
		return EXIT_USAGE;
	}
	if (client_connect(&client, err) == 0 &&
	    (goes_out ? copy_out(&client, args, &from, destination, err)
		      : copy_in(&client, args, source, &to, err)) == 0)
		return 0;

	/* It may quote a name that the guest chose. */
	autofree char *message = printable_text(err->text);

	return error_set(err, 0, "%s", message);
}
