/* sbx sync: sends the files whose size, mode or time differs from their copy's. */

#include <limits.h>
#include <time.h>

#include "lib/archive/tar.h"
#include "lib/archive/tree_pack.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "tools/cli/client/remote_path.h"
#include "tools/cli/client/tree_upload.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/files/tree_filter.h"
#include "tools/cli/commands/show.h"
#include "tools/cli/local/git_ignore.h"

/* More than a sandbox's disk has inodes by default. The guest decides how many it lists. */
#define ENTRIES_MAX 2000000

struct sync {
	struct client client;
	const char *folder;
	struct remote_path remote;
	struct tree_filter filter;
	json_t *there;	 /* by path, in the listing's order: its mark. What is here is taken out */
	json_t *to_send; /* a set of paths, with the folders above them */
	json_t *in_the_way; /* a set of paths that are a folder on one side only */
	unsigned sent, removed;
	time_t newest;
	bool has_ended;
};

/* What two entries have in common if one need not be sent. */
static json_t *mark_of(const char *type, long long size, unsigned mode, const char *time,
		       const char *target)
{
	autofree char *text = text_equal(type, "file") ? xasprintf("file %lld %o %s", size,
								   mode & TAR_MODE_BITS, time)
						       : xasprintf("%s %s", type, target);

	return json_string_nocheck(text);
}

static bool marks_folder(const json_t *mark)
{
	return text_after(json_string_value(mark), "directory");
}

static char *exact_text(const json_t *entry, const char *key, const char *exact_key)
{
	const char *exact = text_field(entry, exact_key);
	autobuffer struct buffer bytes = { 0 };

	base64_decode(&bytes, exact, strlen(exact));
	return xstrdup(bytes.len ? bytes.data : text_field(entry, key));
}

static int take_entry(void *context, json_t *event, struct error *err)
{
	struct sync *sync = context;
	const json_t *entry = json_object_get(event, "entry");
	autofree char *name = exact_text(entry, "name", "nameBase64");
	autofree char *target = exact_text(entry, "target", "targetBase64");

	sync->has_ended = !entry;
	if (json_object_size(sync->there) == ENTRIES_MAX)
		return error_set(err, 0, "%s has over %d entries; leave some out with --exclude",
				 sync->remote.path, ENTRIES_MAX);
	if (entry)
		json_object_set_new_nocheck(sync->there, name,
					    mark_of(text_field(entry, "type"),
						    number_field(entry, "size"),
						    strtoul(text_field(entry, "mode"), NULL, 8),
						    text_field(entry, "modifiedAt"), target));
	return 0;
}

/* Gives whether the folder is there, or -1. */
static int list_remote(struct sync *sync, const struct args *args, struct error *err)
{
	autobuffer struct buffer parameters = { 0 };

	tree_filter_add_parameters(args, &parameters);

	autofree char *url = remote_path_url(&sync->remote, "/tree", buffer_text(&parameters));
	struct call call = { "GET", url, .on_event = take_entry, .context = sync };

	if (client_call(&sync->client, &call, err) == 0)
		return sync->has_ended ? 1 : error_set(err, 0, "the daemon's answer ended early");
	return text_equal(text_field(json_object_get(call.answer, "error"), "errno"), "ENOENT")
		       ? 0
		       : -1;
}

static void plan_to_send(struct sync *sync, const char *name)
{
	for (size_t len = 0; len == 0 || name[len - 1];) {
		len += strcspn(name + len, "/");
		json_object_setn_new_nocheck(sync->to_send, name, len++, json_true());
	}
}

static int compare_entry(void *context, int dir_fd, const char *leaf, const char *name,
			 const struct stat *st, struct error *err)
{
	struct sync *sync = context;
	autofree char *target = xcalloc(1, PATH_MAX + 1);
	bool is_folder = S_ISDIR(st->st_mode), is_link = S_ISLNK(st->st_mode);
	char time[CLOCK_TEXT_SIZE];

	if (tree_filter_leaves_out(&sync->filter, name, is_folder) ||
	    !(is_folder || is_link || S_ISREG(st->st_mode)))
		return 0;
	if (is_link && readlinkat(dir_fd, leaf, target, PATH_MAX) < 0)
		return error_set(err, errno, "read %s", name);
	clock_format(MAX(st->st_mtime, 0) * NS_PER_S, time);

	autojson json_t *here = mark_of(is_folder ? "directory"
					: is_link ? "symlink"
						  : "file",
					st->st_size, st->st_mode, time, target);
	json_t *there = json_object_get(sync->there, name);

	if (there && marks_folder(there) != is_folder)
		json_object_set_new_nocheck(sync->in_the_way, name, json_true());
	if (!json_equal(here, there)) {
		plan_to_send(sync, name);
		sync->sent += !is_folder;
		sync->newest = is_folder || st->st_mtime > (time_t)(clock_wall_ns() / NS_PER_S)
				       ? sync->newest
				       : MAX(sync->newest, st->st_mtime);
	}
	json_object_del(sync->there, name);
	return 1;
}

static bool has_it_or_above(const json_t *set, const char *name)
{
	for (size_t len = 0; len == 0 || name[len - 1];) {
		len += strcspn(name + len, "/");
		if (json_object_getn(set, name, len++))
			return true;
	}
	return false;
}

/* A folder that still has something that was left out stays. */
static int remove_remote(struct sync *sync, const char *name, bool is_recursive, struct error *err)
{
	autofree char *path = xasprintf("%s/%s", sync->remote.path, name);
	struct remote_path remote = sync->remote;

	remote.path = path;

	autofree char *url = remote_path_url(&remote, "", is_recursive ? "&recursive=true" : "");
	struct call call = { "DELETE", .path = url };
	int result = client_call(&sync->client, &call, err);
	autojson json_t *answer = call.answer;
	const char *code = text_field(json_object_get(answer, "error"), "errno");

	sync->removed += result == 0;
	if (text_equal(code, "ENOTEMPTY") && json_object_get(sync->in_the_way, name))
		return error_set(err, 0,
				 "%s is a file here, and there a folder with files that are left "
				 "out; remove that folder",
				 name);
	return text_equal(code, "ENOTEMPTY") || text_equal(code, "ENOENT") ? 0 : result;
}

static int ask_git_about_extras(struct sync *sync, struct error *err)
{
	autobuffer struct buffer paths = { 0 };
	const char *name;
	json_t *mark;

	json_object_foreach(sync->there, name, mark)
		if (!has_it_or_above(sync->filter.ignored, name))
			buffer_printf(&paths, "./%s%s%c", name, marks_folder(mark) ? "/" : "",
				      '\0');
	return git_ignore_check(sync->folder, &paths, sync->filter.ignored, err);
}

/* With a filter they go one by one, children first, since a folder may hold what must stay. */
static int remove_extras(struct sync *sync, struct error *err)
{
	bool has_filter = sync->filter.patterns || sync->filter.ignored;
	autojson json_t *one_by_one = json_array();
	const char *name;
	json_t *mark;

	if (sync->filter.ignored && ask_git_about_extras(sync, err) < 0)
		return -1;
	json_object_foreach(sync->there, name, mark) {
		if (has_it_or_above(sync->filter.ignored, name) ||
		    (!has_filter && has_it_or_above(sync->in_the_way, name)))
			continue;
		if (has_filter)
			json_array_append_new(one_by_one, json_string_nocheck(name));
		else
			json_object_set_new_nocheck(sync->in_the_way, name, json_true());
	}
	for (size_t i = json_array_size(one_by_one); i--;)
		if (remove_remote(sync, json_string_value(json_array_get(one_by_one, i)), false,
				  err) < 0)
			return -1;
	json_object_foreach(sync->in_the_way, name, mark)
		if (remove_remote(sync, name, !has_filter, err) < 0)
			return -1;
	return 0;
}

static bool is_unchanged(void *sync, const char *name, bool is_folder)
{
	return !json_object_get(((struct sync *)sync)->to_send, name);
}

static int send_changes(struct sync *sync, struct error *err)
{
	autofree char *url = remote_path_url(&sync->remote, "/archive", "");

	/* An archive has whole seconds, so a later change in the same second would go unseen. */
	clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME,
			&(struct timespec){ sync->newest + 1, 20 * NS_PER_MS }, NULL);
	return tree_upload(&sync->client,
			   &(struct tree_source){ sync->folder, is_unchanged, .context = sync },
			   &(struct call){ "PUT", .path = url }, err);
}

static int synchronize(struct sync *sync, const struct args *args, struct error *err)
{
	bool deletes = json_object_get(args->named, "delete");
	int is_there;

	if (tree_filter_open(&sync->filter, args, sync->folder, err) < 0 ||
	    client_connect(&sync->client, err) < 0 ||
	    (is_there = list_remote(sync, args, err)) < 0 ||
	    tree_walk(sync->folder, compare_entry, sync, err) < 0)
		return -1;
	if (!deletes && json_object_size(sync->in_the_way))
		return error_set(
			err, 0,
			"%s is a folder on one side only; remove one of them, or give --delete",
			json_object_iter_key(json_object_iter(sync->in_the_way)));
	if (deletes && remove_extras(sync, err) < 0)
		return -1;
	return is_there && !json_object_size(sync->to_send) ? 0 : send_changes(sync, err);
}

int command_sync(struct args *args, struct error *err)
{
	struct sync sync = {
		.folder = args->operands[0], .there = json_object(), json_object(), json_object()
	};

	if (remote_path_parse(&sync.remote, sync.folder, args->command) ||
	    !remote_path_parse(&sync.remote, args->operands[1], args->command)) {
		log_line("it goes from a folder here to ID:PATH; 'sbx cp' copies the other way");
		return EXIT_USAGE;
	}
	if (synchronize(&sync, args, err) < 0)
		return -1;
	if (args->json)
		return show_fields(
			args, json_pack("{si si}", "sent", sync.sent, "removed", sync.removed));
	log_line("sent %u, removed %u", sync.sent, sync.removed);
	return 0;
}
