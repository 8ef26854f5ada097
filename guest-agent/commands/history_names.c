#include "guest-agent/commands/history_names.h"

#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* A program fails if its temporary file goes before it is renamed. */
#define TEMPORARY "*.@(tmp|new|lock)"
#define DIRECTLY_IN_HOME ".*@(history*|hist|histfile)"
#define IN_PROGRAMS_FOLDER "?(*[_.-])history?(.txt|.jl|.jsonl|.@(db|sqlite?(3))?(-wal|-journal))"

const char *const history_usual_names[] = { ".bash_history",	  ".ash_history",
					    ".sh_history",	  ".zsh_history",
					    ".python_history",	  ".irb_history",
					    ".node_repl_history", ".psql_history",
					    ".mysql_history",	  ".sqlite_history",
					    ".Rhistory",	  ".lesshst",
					    ".viminfo",		  NULL };

/* Where programs keep their state. Deeper down are packages, whose files have any name. */
static const char *const programs_folders[] = {
	".[!.]*",
	".@(config|cache|ipython|julia)/*",
	".local/@(share|state)",
	".local/@(share|state)/*",
	".local/share/powershell/PSReadLine",
};

static bool matches(const char *pattern, const char *path)
{
	return fnmatch(pattern, path, FNM_PATHNAME | FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

bool history_is_usual(const char *name)
{
	for (const char *const *usual = history_usual_names; *usual; usual++)
		if (text_equal(name, *usual))
			return true;
	return false;
}

bool history_may_be(const char *name)
{
	return strcasestr(name, "hist") || history_is_usual(name);
}

bool history_may_be_below(const char *folder)
{
	for (size_t i = 0; i < ARRAY_SIZE(programs_folders); i++)
		if (matches(programs_folders[i], folder))
			return true;
	return false;
}

bool history_is_in_home(const char *path)
{
	const char *name = basename(path);

	if (!history_may_be(name))
		return false;
	if (name == path)
		return history_is_usual(name) ||
		       (matches(DIRECTLY_IN_HOME, name) && !matches(TEMPORARY, name));

	autofree char *folder = xstrndup(path, name - path - 1);

	return history_may_be_below(folder) && matches(IN_PROGRAMS_FOLDER, name);
}
