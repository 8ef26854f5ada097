#include "tools/cli/local/git_ignore.h"

#include <errno.h>
#include <ftw.h>

#include "lib/base/text.h"
#include "tools/cli/local/subprocess.h"

#define ARGUMENTS_MAX 16
#define STATUS_NONE_IGNORED 1
#define STATUS_NOT_FOUND 127

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return remove(path);
}

/* A repository's own settings could name a program for git to run. */
static int run_git(const char *folder, const char *git_dir, const char *const *words,
		   const struct buffer *input, enum subprocess_errors errors, struct buffer *output)
{
	const char *argv[ARGUMENTS_MAX] = { "git", "-c", "core.fsmonitor=false", "-C", folder };
	const char **end = argv + 5;

	if (git_dir) {
		*end++ = "--git-dir";
		*end++ = git_dir;
		*end++ = "--work-tree=.";
	}
	while (*words)
		*end++ = *words++;
	return subprocess_filter((char *const *)argv, buffer_text(input), input->len, errors,
				 output);
}

/* Outside a repository, an empty one stands in. */
static int ask(const char *folder, const char *const *words, const struct buffer *input,
	       json_t *ignored, struct error *err)
{
	autobuffer struct buffer output = { 0 }, nothing = { 0 }, unused = { 0 };
	int status = run_git(folder, NULL, (const char *[]){ "rev-parse", "--show-toplevel", NULL },
			     &nothing, HIDE_ERRORS, &unused);
	char empty[] = "/tmp/sbx-git.XXXXXX";
	bool stands_in = status != 0;

	if (status == STATUS_NOT_FOUND)
		return error_set(err, 0, "--gitignore needs git; install it, or use --exclude");
	if (stands_in && !mkdtemp(empty))
		return error_set(err, errno, "make a folder in /tmp");
	if (stands_in)
		subprocess_succeeds((char *[]){ "git", "init", "--quiet", "--bare", empty, NULL },
				    HIDE_ERRORS);
	status = run_git(folder, stands_in ? empty : NULL, words, input, SHOW_ERRORS, &output);
	if (stands_in)
		nftw(empty, remove_entry, ARGUMENTS_MAX, FTW_DEPTH | FTW_PHYS);
	if (status != 0 && !(input->len && status == STATUS_NONE_IGNORED))
		return error_set(err, 0,
				 "git could not tell what it ignores in %s, as it says above",
				 folder);
	for (const char *path = output.data; path < output.data + output.len;
	     path += strlen(path) + 1) {
		const char *name = text_after(path, "./") ?: path;

		if (*name)
			json_object_setn_new_nocheck(ignored, name,
						     strlen(name) - (name[strlen(name) - 1] == '/'),
						     json_true());
	}
	return 0;
}

int git_ignore_list(const char *folder, json_t *ignored, struct error *err)
{
	return ask(folder,
		   (const char *[]){ "ls-files", "-z", "--others", "--ignored",
				     "--exclude-standard", "--directory", NULL },
		   &(struct buffer){ 0 }, ignored, err);
}

int git_ignore_check(const char *folder, const struct buffer *paths, json_t *ignored,
		     struct error *err)
{
	return paths->len ? ask(folder,
				(const char *[]){ "check-ignore", "--no-index", "-z", "--stdin",
						  NULL },
				paths, ignored, err)
			  : 0;
}
