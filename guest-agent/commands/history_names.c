#include "guest-agent/commands/history_names.h"

#include <fnmatch.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define BACKUP "?(~|.bak|.old|[-_.]+([0-9-]))"
#define DATABASE ".@(db|sqlite?(3))?(-wal|-journal)"

/*
 * A name with both a prefix and an extension, such as trade_history.db, is data unless it is
 * listed. That spares temporary files too: a program fails if one goes before it is renamed.
 */
static const char *const directly_in_home[] = {
	".*@(history|hist|histfile)" BACKUP,
	".@(bash|zsh|psql|scala)_history[-_]+([!.])",
	".aider.chat.history.md",
};
static const char *const in_programs_folder[] = {
	"?(.|*[_-])history",
	"history.@(txt|jl|jsonl)",
	("@(history|zsh-history|xonsh-history)" DATABASE),
	"@(deno|ConsoleHost|Visual Studio Code Host)_history.txt",
	"repl_history.jl",
};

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

static bool matches_any(const char *path, const char *const *patterns, size_t count)
{
	while (count--)
		if (fnmatch(patterns[count], path, FNM_PATHNAME | FNM_EXTMATCH) == 0)
			return true;
	return false;
}

#define MATCHES(path, patterns) matches_any(path, patterns, ARRAY_SIZE(patterns))

bool history_is_usual(const char *name)
{
	for (const char *const *usual = history_usual_names; *usual; usual++)
		if (text_equal(name, *usual))
			return true;
	return false;
}

bool history_may_be(const char *name)
{
	return strstr(name, "hist") || history_is_usual(name);
}

bool history_may_be_below(const char *folder)
{
	return MATCHES(folder, programs_folders);
}

bool history_is_in_home(const char *path)
{
	const char *name = basename(path);

	if (!history_may_be(name))
		return false;
	if (name == path)
		return history_is_usual(name) || MATCHES(name, directly_in_home);

	autofree char *folder = xstrndup(path, name - path - 1);

	return history_may_be_below(folder) && MATCHES(name, in_programs_folder);
}
