#include "guest-agent/scrub/scrub.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "guest-agent/boot/drives.h"
#include "guest-agent/files/tree_copy.h"
#include "guest-agent/scrub/layer.h"
#include "guest-agent/scrub/scrub_choices.h"
#include "guest-agent/scrub/scrub_rules.h"
#include "guest-agent/scrub/scrub_search.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define SOURCE_DEVICE "/dev/vdc"
#define TARGET_DEVICE "/dev/vdd"
#define SOURCE "/run/source"
#define TARGET "/run/target"
#define OPEN_FOLDERS 64
#define EDITED_MAX (16 * MIB)

static int mount_inert(const char *device, const char *folder, struct error *err)
{
	mkdir(folder, 0700);
	if (mount(device, folder, "ext4", MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOATIME,
		  "noinit_itable") < 0)
		return error_set(err, errno, "mount %s", device);
	return 0;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return place->level ? remove(path) : 0;
}

static int empty_file(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return S_ISREG(st->st_mode) ? truncate(path, 0) : 0;
}

/* Dotfile managers fill such folders with links. */
static int empty_file_or_target(const char *path, const struct stat *st, int type,
				struct FTW *place)
{
	struct stat target;

	return stat(path, &target) == 0 ? empty_file(path, &target, type, place) : 0;
}

static int edit(const char *path, scrub_edit *rewrite)
{
	autobuffer struct buffer before = { 0 }, after = { 0 };
	autoclose int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return -1;
	if (read_to_end(fd, &before, EDITED_MAX) == 0)
		for (char *rest = before.len ? before.data : NULL, *line;
		     (line = strsep(&rest, "\n")) && (*line || rest);)
			rewrite(line, &after);
	return ftruncate(fd, 0) ?: pwrite_full(fd, after.data, after.len, 0);
}

/* Emptying reaches a file's other names too, and whatever a link in its place leads to. */
static int clean(const char *path)
{
	scrub_edit *rewrite = scrub_rules_editor(path);
	bool is_left_out = scrub_rules_leave_out(path);
	autofree char *real = rewrite || is_left_out ? realpath(path, NULL) : NULL;
	struct stat target;

	if (!real || stat(real, &target) < 0)
		return 0;
	if (!is_left_out)
		return S_ISREG(target.st_mode) ? edit(real, rewrite) : 0;

	/* A folder of this name is a Python environment, whose links lead to the interpreter. */
	bool follows_links = !text_equal(strrchr(path, '/'), "/.env");

	return text_equal(real, "/") ? 0
				     : nftw(real, follows_links ? empty_file_or_target : empty_file,
					    OPEN_FOLDERS, FTW_PHYS);
}

static int clean_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return clean(path) ?: type == FTW_SL ? scrub_rules_visit_below(path, clean) : 0;
}

/* With the source as the root, so that its links mean what they meant to its sandbox. */
static int clean_and_search(struct worker *worker, struct error *err)
{
	autoclose int root = open("/", O_RDONLY | O_CLOEXEC);

	if (chroot(SOURCE) < 0 || chdir("/") < 0 ||
	    nftw("/", clean_entry, OPEN_FOLDERS, FTW_PHYS) < 0)
		return error_set(err, errno, "remove the credentials");

	int found = scrub_choices_read(&worker->request, err) ?: scrub_search(worker, err);

	return fchdir(root) < 0 || chroot(".") < 0 ? error_set(err, errno, "leave the image")
						   : found;
}

int scrub_disk(struct worker *worker, struct error *err)
{
	int found = mount_inert(SOURCE_DEVICE, SOURCE, err) ?: clean_and_search(worker, err);

	if (found)
		return MIN(found, 0);
	if (mount_inert(TARGET_DEVICE, TARGET, err) < 0 ||
	    drives_grow(TARGET_DEVICE, TARGET, err) < 0)
		return -1;
	if (nftw(TARGET, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) < 0)
		return error_set(err, errno, "empty the new disk");
	if (tree_copy(SOURCE, TARGET, scrub_choices_leave_out, err) < 0)
		return -1;
	return umount(TARGET) < 0 ? error_set(err, errno, "write the new disk") : 0;
}

int scrub_archive_disk(struct worker *worker, struct error *err)
{
	autoclose int target = open(TARGET_DEVICE, O_WRONLY | O_CLOEXEC);

	if (mount_inert(SOURCE_DEVICE, SOURCE, err) < 0)
		return -1;
	if (target < 0 || chroot(SOURCE) < 0 || chdir("/") < 0)
		return error_set(err, errno, "enter the disk");

	int found = scrub_choices_read(&worker->request, err) ?: scrub_search(worker, err);

	return found ? MIN(found, 0) : layer_write(worker, target, err);
}
