#include "tools/cli/client/hints.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/macros.h"

/* The first two are patterns, as in a shell. */
static const struct {
	const char *path, *message, *hint;
} hints[] = {
	{ "*", "*sandbox* is not running*", "'sbx resume' starts it again" },
	{ "*/desktop/*", "*no desktop*",
	  "build an image that has one with 'sbx image build desktop', and start from it with 'sbx "
	  "new --image desktop'" },
	{ "/v1/execute", "*image \"code\"*", "build it with 'sbx image build code'" },
	{ "*/build[?]*", "*\"diskMib\"*", "that is --disk" },
	{ "*/build[?]*", "*\"memoryMib\"*", "that is --memory" },
	{ "*/build[?]*", "*\"timeoutMs\"*", "that is --timeout" },
	{ "/v1/run", "*\"argv\" is needed*", "expected: sbx run [OPTIONS] -- CMD..." },
	{ "*", "there is no volume *",
	  "'sbx volume ls' lists the volumes, and 'sbx volume create' makes one" },
	{ "*", "*\"*image\" *",
	  "'sbx image ls' lists the images, and 'sbx image pull', 'import' or 'build' adds one" },
	{ "*", "*\"*kernel\" *",
	  "'sbx kernel ls' lists the kernels, and 'sbx kernel import' adds one" },
	{ "*", "*the sandbox has *end * signal*",
	  "'sbx kill -s KILL' ends a command, and 'sbx stop --no-memory' all of them" },
	{ "*/commands/*", "*no such command*", "'sbx commands ID' lists a sandbox's commands" },
	{ "*", "*shell without SSH*", "'sbx shell' opens one" },
	{ "*", "*overcommit*", "the operator can raise that with 'sbx up --overcommit'" },
	{ "*", "*last operator*", "'sbx account create --operator' makes another" },
	{ "*", "*at most * ports*", "'sbx unhost' ends one" },
};

const char *hint_for(const char *path, const char *message)
{
	if (strstr(message, "'sbx "))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		if (fnmatch(hints[i].path, path, 0) == 0 &&
		    fnmatch(hints[i].message, message, 0) == 0)
			return hints[i].hint;
	return NULL;
}
