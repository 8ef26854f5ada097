#include "guest-agent/scrub/scrub_search.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "guest-agent/scrub/package_files.h"
#include "guest-agent/scrub/scrub_choices.h"
#include "guest-agent/scrub/secret_search.h"
#include "lib/base/cleanup.h"

#define OPEN_FOLDERS 64

/* nftw passes no context. */
static struct {
	struct worker *worker;
	struct secret_search search;
	struct package_files packaged;
	int found;
	struct error *err;
} walk;

static int learn_packages(const char *path, const struct stat *st, int type, struct FTW *place)
{
	if (type == FTW_F && S_ISREG(st->st_mode))
		package_files_learn(&walk.packaged, path);
	return 0;
}

static void search_attributes(const char *path, struct secret_find *find)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t size = llistxattr(path, names, sizeof(names));

	for (const char *name = names; name < names + MAX(size, 0); name += strlen(name) + 1) {
		ssize_t len = lgetxattr(path, name, value, sizeof(value));

		secret_search_bytes(&walk.search, name, strlen(name), find);
		secret_search_bytes(&walk.search, value, MAX(len, 0), find);
	}
}

static int search_content(const char *path, const struct stat *st, struct secret_find *find)
{
	if (S_ISLNK(st->st_mode)) {
		char target[PATH_MAX];
		ssize_t len = readlink(path, target, sizeof(target));

		secret_search_bytes(&walk.search, target, MAX(len, 0), find);
		return len < 0 ? -1 : 0;
	}
	if (!S_ISREG(st->st_mode))
		return 0;

	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || secret_search_file(&walk.search, fd, find) < 0)
		return -1;
	if (find->weight == FOUND_UNLESS_PACKAGED && package_files_have(&walk.packaged, path))
		find->weight = FOUND_NOTHING;
	return 0;
}

static int search_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	struct secret_find find = { 0 };
	struct buffer *out = &walk.worker->out;

	if (scrub_choices_leave_out(path) || scrub_choices_keep(path))
		return FTW_SKIP_SUBTREE;
	/* The whole path, since a secret may have slashes. */
	secret_search_bytes(&walk.search, path, strlen(path), &find);
	search_attributes(path, &find);

	struct secret_find inside = { 0 };

	if (type == FTW_NS || type == FTW_DNR || search_content(path, st, &inside) < 0) {
		error_set(walk.err, errno, "search %.150s", path);
		walk.found = -1;
		return FTW_STOP;
	}
	if (find.weight == FOUND_NOTHING && inside.weight == FOUND_NOTHING)
		return FTW_CONTINUE;

	size_t frame = wire_begin(out, WIRE_ITEM);

	wire_put(out, WIRE_TAG_PATH, path, strnlen(path, PATH_MAX));
	wire_put_number(out, WIRE_TAG_LABEL,
			inside.weight > find.weight ? inside.label : find.label);
	worker_end_frame(walk.worker, frame);
	return ++walk.found > TELLTALE_FINDS_MAX ? FTW_STOP : FTW_SKIP_SUBTREE;
}

int scrub_search(struct worker *worker, struct error *err)
{
	struct wire_field salt = wire_get(&worker->request, WIRE_TAG_ENTROPY), bytes;
	autobuffer struct buffer telltales = { 0 };
	int more;

	if (salt.len != TELLTALE_SALT_SIZE)
		return error_set(err, 0, "a search needs a salt");
	while ((more = worker_receive_bytes(worker, &bytes, err)) > 0)
		buffer_append(&telltales, bytes.data, bytes.len);
	if (more < 0)
		return -1;
	if (!telltales.len && worker->request.type == WIRE_ARCHIVE_DISK)
		return 0;
	walk.worker = worker;
	walk.err = err;
	secret_search_init(&walk.search, salt.data, (struct telltale *)telltales.data,
			   telltales.len / sizeof(struct telltale));
	if (nftw("/", learn_packages, OPEN_FOLDERS, FTW_PHYS) < 0 ||
	    nftw("/", search_entry, OPEN_FOLDERS, FTW_PHYS | FTW_ACTIONRETVAL) < 0)
		walk.found = error_set(err, errno, "search the files");
	package_files_free(&walk.packaged);
	return walk.found;
}
