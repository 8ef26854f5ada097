#include "guest-agent/identity/secret_files.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "guest-agent/base/account.h"
#include "guest-agent/base/own_folder.h"
#include "guest-agent/files/file_entries.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

/* Each is here under its own path. */
#define STORE AGENT_FOLDER "/secrets"

/* Emptied first, since a process may still have it open. */
static int withdraw(const char *stored, const struct stat *st, int type, struct FTW *place)
{
	const char *path = stored + strlen(STORE);
	struct stat seen;

	if (type == FTW_F && stat(path, &seen) == 0 && seen.st_dev == st->st_dev &&
	    seen.st_ino == st->st_ino && umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
		unlink(path);
	if (type == FTW_F && truncate(stored, 0) < 0)
		return -1;
	return remove(stored);
}

/* A file of the image's is covered, and not replaced. A link from before a boot leads nowhere. */
static int lead_to(const char *stored, const char *path, uid_t owner, gid_t group,
		   struct error *err)
{
	struct stat st;

	if (lstat(path, &st) == 0 && S_ISREG(st.st_mode))
		return mount(stored, path, NULL, MS_BIND, NULL) < 0
			       ? error_set(err, errno, "cover it")
			       : 0;
	setfsgid(group);
	setfsuid(owner);
	unlink(path);

	int result =
		file_entries_make_parents(path, err)
			?: (symlink(stored, path) < 0 ? error_set(err, errno, "link to it") : 0);

	setfsuid(0);
	setfsgid(0);
	return result;
}

/* The field is the path, a NUL and the bytes. */
static int provide(struct wire_field field, const struct account *user, struct error *err)
{
	autofree char *given = xstrndup(field.data, field.len);
	const char *in_home = text_after(given, "~/");
	autofree char *path = in_home ? xasprintf("%s/%s", user->home, in_home) : xstrdup(given);
	autofree char *stored = xasprintf(STORE "%s", path);
	size_t start = MIN(strlen(given) + 1, field.len);
	autoclose int fd = -1;

	if (file_entries_make_parents(stored, err) == 0) {
		fd = open(stored, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (fd < 0 || fchown(fd, user->uid, user->groups[0]) < 0 ||
		    write_full(fd, field.data + start, field.len - start) < 0)
			error_set(err, errno, "write it");
		else if (lead_to(stored, path, in_home ? user->uid : 0,
				 in_home ? user->groups[0] : 0, err) == 0)
			return 0;
	}
	return error_prefix(err, "the environment's file %.200s", given);
}

static int replace_all(const struct wire_frame *start, struct error *err)
{
	struct account user = { 0 };
	struct wire_field field;
	struct error later;
	int result = 0;

	if (nftw(STORE, withdraw, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
		return error_set(err, errno, "remove the environment's files");
	if (wire_get(start, WIRE_TAG_SECRET_FILE).data &&
	    account_find(wire_get_text(start, WIRE_TAG_USER), &user, err) < 0)
		return -1;
	for (size_t cursor = 0; wire_next(start, WIRE_TAG_SECRET_FILE, &cursor, &field);)
		result |= provide(field, &user, result ? &later : err);
	return result;
}

/* Accounts are for children only. This one says nothing if all went well. */
static int replace_in_child(const struct wire_frame *start, struct error *err)
{
	autobuffer struct buffer complaint = { 0 };
	int report[2], status = -1;

	if (pipe2(report, O_CLOEXEC) < 0)
		return error_set(err, errno, "create a pipe");

	pid_t pid = fork();

	if (pid == 0)
		_exit(replace_all(start, err) < 0
			      ? write_full(report[1], err->text, strlen(err->text)) ?: 1
			      : 0);
	close(report[1]);
	read_to_end(report[0], &complaint, sizeof(err->text));
	close(report[0]);
	if (pid > 0 && waitpid(pid, &status, 0) == pid && status == 0)
		return 0;
	return error_set(err, 0, "%s", complaint.len ? complaint.data : "cannot start a process");
}

int secret_files_apply(const struct wire_frame *start, struct error *err)
{
	static struct buffer in_place;
	autobuffer struct buffer wanted = { 0 };
	struct wire_field field;

	for (size_t cursor = 0; wire_next(start, WIRE_TAG_SECRET_FILE, &cursor, &field);)
		wire_put(&wanted, WIRE_TAG_SECRET_FILE, field.data, field.len);
	if (wanted.len == in_place.len &&
	    memcmp(buffer_text(&wanted), buffer_text(&in_place), wanted.len) == 0)
		return 0;

	int result = replace_in_child(start, err);

	/* After a failure it equals no message, so the next one starts over. */
	buffer_free(&in_place);
	buffer_append(&in_place, buffer_text(&wanted), result < 0 ? 1 : wanted.len);
	return result;
}
