#include "tools/cli/verbs.h"

#include "lib/log.h"
#include "lib/text.h"
#include "tools/cli/commands.h"

int verbs_run(const char *command, const struct verb *verbs, struct args *args, struct error *err)
{
	int count = args->operand_count - 1;
	struct client client;

	while (verbs->name && !text_equal(verbs->name, args->operands[0]))
		verbs++;
	if (!verbs->name) {
		log_line("unknown command \"%s %s\"; see 'sbx %s --help'", command,
			 args->operands[0], command);
		return EXIT_USAGE;
	}
	if (count < verbs->operands_min || count > verbs->operands_max) {
		log_line("expected: sbx %s %s %s", command, verbs->name, verbs->operands);
		return EXIT_USAGE;
	}
	return client_connect(&client, err) ?: verbs->run(&client, args, args->operands + 1, err);
}
