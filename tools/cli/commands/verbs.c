#include "tools/cli/commands/verbs.h"

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/options/docker_advice.h"
#include "tools/cli/options/nearest.h"

const char *verbs_usual_spelling(const char *name)
{
	if (text_equal(name, "list"))
		return "ls";
	return text_equal(name, "remove") || text_equal(name, "delete") ? "rm" : name;
}

static void explain_unknown(const char *command, const struct verb *verbs, const char *name)
{
	autofree char *typed = xasprintf("%s %s", command, name);
	const char *advice = docker_advice_on_command(typed);
	struct nearest nearest = { .typed = name };

	for (; verbs->name && !advice; verbs++)
		nearest_consider(&nearest, verbs->name);

	autofree char *question = nearest_question(&nearest, "");

	log_line("unknown command \"%s\"%s%s%s; see 'sbx %s --help'", typed, question,
		 advice ? "; " : "", advice ?: "", command);
}

const struct verb *verbs_find(const char *command, const struct verb *verbs, int place,
			      const struct args *args)
{
	const char *name = args->operands[place] ?: "";
	int count = MAX(args->operand_count - place - 1, 0);
	const struct verb *verb = verbs;

	while (verb->name && !text_equal(verb->name, verbs_usual_spelling(name)))
		verb++;
	if (!verb->name)
		explain_unknown(command, verbs, name);
	else if (count < verb->operands_min || count > verb->operands_max)
		log_line("expected: sbx %s %s %s", command, verb->name, verb->operands);
	else
		return verb;
	return NULL;
}

int verbs_run_at(const char *command, const struct verb *verbs, int place, struct args *args,
		 struct error *err)
{
	const struct verb *verb = verbs_find(command, verbs, place, args);
	char **operands = args->operands + MIN(place + 1, args->operand_count);
	struct client client;

	if (!verb)
		return EXIT_USAGE;
	return client_connect(&client, err) ?: verb->run(&client, args, operands, err);
}

int verbs_run(const char *command, const struct verb *verbs, struct args *args, struct error *err)
{
	return verbs_run_at(command, verbs, 0, args, err);
}
