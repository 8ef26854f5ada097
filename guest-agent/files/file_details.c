#include "guest-agent/files/file_details.h"

#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define ATTRIBUTE_PREFIX "user.e2b."
#define ATTRIBUTES_MAX (16 * KIB)

/* A folder's entries mostly have one owner, so the latest answer is kept. */
static const char *name_of(bool is_group, unsigned id)
{
	static struct {
		unsigned id;
		char *name;
	} latest[2];

	if (latest[is_group].name && latest[is_group].id == id)
		return latest[is_group].name;

	FILE *file = fopen(is_group ? "/etc/group" : "/etc/passwd", "re");
	const char *name = NULL;

	for (struct group *entry; is_group && file && !name && (entry = fgetgrent(file));)
		name = entry->gr_gid == id ? entry->gr_name : NULL;
	for (struct passwd *entry; !is_group && file && !name && (entry = fgetpwent(file));)
		name = entry->pw_uid == id ? entry->pw_name : NULL;
	if (file)
		fclose(file);
	free(latest[is_group].name);
	latest[is_group].id = id;
	return latest[is_group].name = name ? xstrdup(name) : xasprintf("%u", id);
}

/* As it was written, with no link followed. */
static char *absolute(const char *path)
{
	autofree char *start = *path == '/' ? NULL : getcwd(NULL, 0);
	autofree char *whole = xasprintf("%s/%s", start ?: "", path);
	char *clean = xcalloc(strlen(whole) + 1, 1), *end = clean;

	for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
		if (text_equal(part, ".."))
			*(end = strrchr(clean, '/') ?: clean) = '\0';
		else if (*part && !text_equal(part, "."))
			end = stpcpy(stpcpy(end, "/"), part);
	}
	*clean = '/';
	return clean;
}

static void put_attributes(struct buffer *out, const char *path)
{
	static char names[ATTRIBUTES_MAX], value[ATTRIBUTES_MAX];
	ssize_t names_len = listxattr(path, names, sizeof(names));
	const char *end = names + MAX(names_len, 0);

	for (const char *name = names; name < end; name += strlen(name) + 1) {
		const char *key = text_after(name, ATTRIBUTE_PREFIX);
		ssize_t len = key ? getxattr(path, name, value, sizeof(value)) : -1;
		autofree char *pair = len < 0 ? NULL : xasprintf("%s=%.*s", key, (int)len, value);

		wire_put_text(out, WIRE_TAG_ATTRIBUTE, pair);
	}
}

static uint64_t ns_of(struct timespec time)
{
	return MIN((uint64_t)MAX(time.tv_sec, 0), UINT64_MAX / NS_PER_S - 1) * NS_PER_S +
	       time.tv_nsec;
}

void file_details_put(struct worker *worker, const char *path, const struct stat *st)
{
	struct buffer *out = &worker->out;
	struct stat target;

	if (!wire_get_number(&worker->request, WIRE_TAG_AS_E2B))
		return;

	autofree char *whole = absolute(path),
		      *resolved = S_ISLNK(st->st_mode) ? realpath(path, NULL) : NULL;

	wire_put_text(out, WIRE_TAG_PATH, whole);
	wire_put_text(out, WIRE_TAG_USER, name_of(false, st->st_uid));
	wire_put_text(out, WIRE_TAG_GROUP, name_of(true, st->st_gid));
	wire_put_number(out, WIRE_TAG_ACCESSED_NS, ns_of(st->st_atim));
	wire_put_number(out, WIRE_TAG_CHANGED_NS, ns_of(st->st_ctim));
	put_attributes(out, path);
	if (resolved && stat(resolved, &target) == 0) {
		wire_put_text(out, WIRE_TAG_NEW_PATH, resolved);
		wire_put_number(out, WIRE_TAG_TARGET_MODE, target.st_mode);
	}
}

int file_details_set_attributes(const struct worker *worker, int fd)
{
	struct wire_field field;

	for (size_t cursor = 0; wire_next(&worker->request, WIRE_TAG_ATTRIBUTE, &cursor, &field);) {
		autofree char *pair =
			xasprintf(ATTRIBUTE_PREFIX "%.*s", (int)field.len, field.data);
		char *value = pair;
		const char *name = strsep(&value, "=");

		if (fsetxattr(fd, name, value ?: "", strlen(value ?: ""), 0) < 0)
			return -1;
	}
	return 0;
}

static uint64_t number_or_unchanged(const struct wire_frame *request, enum wire_tag tag)
{
	return wire_get(request, tag).data ? wire_get_number(request, tag) : UINT64_MAX;
}

int file_details_change(struct worker *worker, struct error *err)
{
	const struct wire_frame *request = &worker->request;
	uint64_t mode = number_or_unchanged(request, WIRE_TAG_MODE);

	if (chown(worker->path, number_or_unchanged(request, WIRE_TAG_UID),
		  number_or_unchanged(request, WIRE_TAG_GID)) < 0 ||
	    (mode != UINT64_MAX && chmod(worker->path, mode & ALLPERMS) < 0))
		return error_set(err, errno, "change %.300s", worker->path);
	return 0;
}
