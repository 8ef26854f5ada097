#include "api/node/disks/saved.h"

#include <fcntl.h>

#include "api/model/paths.h"
#include "api/node/disks/storage.h"
#include "api/node/node.h"

#define STATE_ASIDE FILE_STATE STORAGE_UNFINISHED
#define MODULES_ASIDE FILE_MODULES STORAGE_UNFINISHED

char *saved_name(const char *kind, unsigned index)
{
	return xasprintf("%s.%u", kind, index);
}

static bool has(int folder, const char *name)
{
	return faccessat(folder, name, F_OK, 0) == 0;
}

unsigned saved_count(int folder, const char *kind)
{
	for (unsigned count = 0;; count++) {
		autofree char *name = saved_name(kind, count);

		if (!has(folder, name))
			return count;
	}
}

/* From the top, so that what a crash leaves is still found. */
void saved_unlink(int folder, const char *kind)
{
	for (unsigned i = saved_count(folder, kind); i--;) {
		autofree char *name = saved_name(kind, i);

		unlinkat(folder, name, 0);
	}
}

int saved_link(int from, const char *from_kind, int to, const char *to_kind, struct error *err)
{
	unsigned count = saved_count(from, from_kind);

	saved_unlink(to, to_kind);
	for (unsigned i = 0; i < count; i++) {
		autofree char *old = saved_name(from_kind, i), *new = saved_name(to_kind, i);

		if (storage_link(from, old, to, new, err) < 0)
			return -1;
	}
	return count;
}

int saved_link_boot_files(int from, int to, struct error *err)
{
	static const char *const names[] = { FILE_KERNEL, FILE_MODULES, FILE_WORKING_SET };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (has(from, names[i]) && storage_link(from, names[i], to, names[i], err) < 0)
			return -1;
	return 0;
}

bool saved_has_memory(int folder)
{
	return has(folder, FILE_STATE) && !saved_is_stale(folder);
}

bool saved_is_stale(int folder)
{
	return has(folder, FILE_STALE);
}

int saved_mark_stale(int folder, struct error *err)
{
	autoclose int fd = storage_open_file(folder, FILE_STALE, O_WRONLY | O_CREAT, err);

	if (fd >= 0 && fsync(folder) < 0)
		return error_set(err, errno, "sync a folder in the storage");
	return fd < 0 ? -1 : 0;
}

int saved_clear_stale(int folder, struct error *err)
{
	if (!saved_is_stale(folder))
		return 0;
	if (saved_drop_memory(folder, err) < 0)
		return -1;
	return unlinkat(folder, FILE_STALE, 0) < 0
		       ? error_set(err, errno, "remove a mark in the storage")
		       : 0;
}

static int add_file(int folder, const char *name, struct descriptors *fds, const char *role,
		    struct error *err)
{
	int fd = storage_open_file(folder, name, O_RDONLY, err);

	return fd < 0 ? -1 : descriptors_add(fds, fd, role, err);
}

int saved_open(int folder, struct descriptors *fds, struct error *err)
{
	if (add_file(folder, FILE_STATE, fds, "snapshot", err) < 0 ||
	    (has(folder, FILE_MODULES) &&
	     add_file(folder, FILE_MODULES, fds, "drive:modules", err) < 0) ||
	    (has(folder, FILE_WORKING_SET) &&
	     add_file(folder, FILE_WORKING_SET, fds, "working-set", err) < 0))
		return -1;
	for (unsigned i = 0, count = saved_count(folder, FILE_MEMORY); i < count; i++) {
		autofree char *name = saved_name(FILE_MEMORY, i), *role = xasprintf("memory:%u", i);

		if (add_file(folder, name, fds, i ? role : "memory", err) < 0)
			return -1;
	}
	return 0;
}

int saved_drop_memory(int folder, struct error *err)
{
	if (unlinkat(folder, FILE_STATE, 0) == 0 ? fsync(folder) < 0 : errno != ENOENT)
		return error_set(err, errno, "remove the sandbox's saved state");
	saved_unlink(folder, FILE_MEMORY);
	return 0;
}

int saved_set_memory_aside(int folder, struct error *err)
{
	if (!saved_has_memory(folder))
		return 0;
	if (has(folder, FILE_MODULES) &&
	    storage_link(folder, FILE_MODULES, folder, MODULES_ASIDE, err) < 0)
		return -1;
	return storage_rename(folder, FILE_STATE, STATE_ASIDE, err);
}

void saved_settle_memory(int folder, bool is_still_good)
{
	struct error ignored;

	if (is_still_good) {
		storage_rename(folder, MODULES_ASIDE, FILE_MODULES, &ignored);
		storage_rename(folder, STATE_ASIDE, FILE_STATE, &ignored);
	} else {
		unlinkat(folder, STATE_ASIDE, 0);
		unlinkat(folder, FILE_WORKING_SET, 0);
		saved_unlink(folder, FILE_MEMORY);
	}
	unlinkat(folder, MODULES_ASIDE, 0); /* a rename leaves both names of one file */
}

int saved_copy_memory(int from, int to, struct error *err)
{
	if ((saved_is_stale(from) ? saved_mark_stale : saved_clear_stale)(to, err) < 0 ||
	    saved_link_boot_files(from, to, err) < 0 ||
	    (saved_has_memory(from) && (saved_link(from, FILE_MEMORY, to, FILE_MEMORY, err) < 0 ||
					storage_link(from, FILE_STATE, to, FILE_STATE, err) < 0)))
		return -1;
	return fsync(to) < 0 ? error_set(err, errno, "sync a folder in the storage") : 0;
}

bool snapshot_is_stale(const char *id)
{
	struct error ignored;
	autoclose int folder = storage_open_folder(PATH_SNAPSHOTS, id, &ignored);

	return saved_is_stale(folder);
}

int snapshot_make_stale(const char *id, struct error *err)
{
	autoclose int folder = storage_open_folder(PATH_SNAPSHOTS, id, err);

	return folder < 0 ? -1 : saved_mark_stale(folder, err) ?: saved_drop_memory(folder, err);
}
