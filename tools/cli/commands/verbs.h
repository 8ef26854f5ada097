/* For commands whose first operand says what to do, as in "sbx image ls". */
#pragma once

#include "tools/cli/client/client.h"
#include "tools/cli/options/args.h"

struct verb {
	const char *name, *operands;
	int operands_min, operands_max;
	/* operands are those after the verb. */
	int (*run)(const struct client *client, struct args *args, char **operands,
		   struct error *err);
};

/* "ls" for "list", and "rm" for "remove" and "delete". */
const char *verbs_usual_spelling(const char *name);
/* The one that the operand at this place names. NULL after a message about bad usage. */
const struct verb *verbs_find(const char *command, const struct verb *verbs, int place,
			      const struct args *args);
/* For a command whose verb is the operand at this place, and may be left out: that one is "". */
int verbs_run_at(const char *command, const struct verb *verbs, int place, struct args *args,
		 struct error *err);
/* verbs ends with an empty one. */
int verbs_run(const char *command, const struct verb *verbs, struct args *args, struct error *err);
