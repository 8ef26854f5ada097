#include "tools/cli/commands/verbs.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"

int verbs_run_at(const char *command, const struct verb *verbs, int place, struct args *args,
		 struct error *err)
{
	const char *name = args->operands[place] ?: "";
	int first = MIN(place + 1, args->operand_count), count = args->operand_count - first;
	struct client client;

	while (verbs->name && !text_equal(verbs->name, name))
		verbs++;
	if (!verbs->name) {
		log_line("unknown command \"%s %s\"; see 'sbx %s --help'", command, name, command);
		return EXIT_USAGE;
	}
	if (count < verbs->operands_min || count > verbs->operands_max) {
		log_line("expected: sbx %s %s %s", command, verbs->name, verbs->operands);
		return EXIT_USAGE;
	}
	return client_connect(&client, err)
		       ?: verbs->run(&client, args, args->operands + first, err);
}

int verbs_run(const char *command, const struct verb *verbs, struct args *args, struct error *err)
{
	return verbs_run_at(command, verbs, 0, args, err);
}
