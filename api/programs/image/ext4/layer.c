#include "api/programs/image/ext4/layer.h"

#include <archive.h>

#include "api/programs/image/ext4/volume.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_MARKER ".wh..wh..opq"
/* Layers made on AUFS keep hard-linked files here, and link their real names to them. */
#define AUFS_LINK_FOLDER ".wh..wh.plnk"
#define DEVICE_MAJOR_MAX 0xfff
#define DEVICE_MINOR_MAX 0xfffff

/* A path without ".", ".." or spare slashes, cut before its last name. The root has no name. */
struct split_path {
	const char *folder;
	const char *name;
	char storage[PATH_BYTES_MAX + 2];
};

/* ".." goes by the text here, as other runtimes have it. In a link's target it goes by the tree. */
static int split_path(const char *path, struct split_path *split, struct error *err)
{
	char *start = split->storage, *end = start;

	if (strlen(path) > PATH_BYTES_MAX)
		return error_set(err, 0, "a path has over %d bytes; " REMEDY_REBUILD,
				 PATH_BYTES_MAX);
	for (size_t len; *(path += strspn(path, "/")); path += len) {
		len = strcspn(path, "/");
		if (len > NAME_BYTES_MAX)
			return error_set(err, 0, "a name has over %d bytes; " REMEDY_REBUILD,
					 NAME_BYTES_MAX);
		if (len == 2 && text_after(path, "..")) {
			end = memrchr(start, '/', end - start) ?: start;
		} else if (len != 1 || *path != '.') {
			*end++ = '/';
			end = mempcpy(end, path, len);
		}
	}
	*end = '\0';

	char *slash = strrchr(start, '/');

	split->folder = start;
	split->name = slash ? slash + 1 : end;
	if (slash)
		*slash = '\0';
	return 0;
}

static void hide_lower_children(struct tree *tree, struct node *folder);

static void hide_lower(struct tree *tree, struct node *folder, struct child *child)
{
	if (child->layer < tree->layer) {
		tree_unlink(folder, child->name);
	} else if (S_ISDIR(child->node->mode)) {
		/* It stays only as the parent of something new. */
		if (child->node->layer < tree->layer)
			tree_reset_folder(child->node);
		hide_lower_children(tree, child->node);
	}
}

static void hide_lower_children(struct tree *tree, struct node *folder)
{
	/* Once is enough, and repeated markers must not cost a walk each. */
	if (folder->cleared_in_layer == tree->layer)
		return;
	folder->cleared_in_layer = tree->layer;

	struct child **children = tree_children(folder);

	for (size_t i = folder->child_count; i-- > 0;)
		hide_lower(tree, folder, children[i]);
	free(children);
}

static int apply_whiteout(struct tree *tree, const struct split_path *path, struct error *err)
{
	const char *hidden = path->name + strlen(WHITEOUT_PREFIX);
	struct node *folder;

	if (!*hidden || text_equal(hidden, ".") || text_equal(hidden, ".."))
		return error_set(err, 0, "a whiteout must name a file; " REMEDY_REBUILD);
	if (tree_find(tree, path->folder, &folder, err) < 0)
		return -1;
	if (!folder || !S_ISDIR(folder->mode))
		return 0;

	struct child *child = tree_child(folder, hidden);

	if (text_equal(path->name, OPAQUE_MARKER))
		hide_lower_children(tree, folder);
	else if (child)
		hide_lower(tree, folder, child);
	return 0;
}

/* Linux could not read any others, such as those that macOS adds. */
static bool is_linux_xattr(const char *name)
{
	const char *rest = text_after(name, "user.") ?: text_after(name, "trusted.") ?:
								text_after(name, "security.");

	return (rest && *rest) || text_equal(name, "system.posix_acl_access") ||
	       text_equal(name, "system.posix_acl_default");
}

static int take_xattrs(struct tree *tree, struct node *node, struct archive_entry *entry,
		       struct error *err)
{
	const char *name;
	const void *value;
	size_t len;

	archive_entry_xattr_reset(entry);
	while (archive_entry_xattr_next(entry, &name, &value, &len) == ARCHIVE_OK) {
		if (!is_linux_xattr(name))
			continue;
		if (strlen(name) > NAME_BYTES_MAX || len > BLOCK_BYTES)
			return error_set(err, 0,
					 "the extended attribute %.80s is too large for "
					 "ext4; " REMEDY_REBUILD,
					 name);
		if (tree_charge(tree, 0, 2 * sizeof(struct xattr) + strlen(name) + len, err) < 0)
			return -1;
		struct xattr *xattr = xcalloc(1, sizeof(*xattr) + len);

		xattr->name = xstrdup(name);
		xattr->len = len;
		if (len)
			memcpy(xattr->value, value, len);
		xattr->next = node->xattrs;
		node->xattrs = xattr;
	}
	return 0;
}

static int take_attributes(struct tree *tree, struct node *node, struct archive_entry *entry,
			   struct error *err)
{
	uint64_t uid = archive_entry_uid(entry), gid = archive_entry_gid(entry);

	if (uid >= UINT32_MAX || gid >= UINT32_MAX)
		return error_set(err, 0, "its owner or group is out of range; " REMEDY_REBUILD);
	node->layer = tree->layer;
	node->mode = (node->mode & S_IFMT) |
		     (S_ISLNK(node->mode) ? ACCESSPERMS : archive_entry_perm(entry) & ALLPERMS);
	node->uid = uid;
	node->gid = gid;
	node->mtime.tv_sec = archive_entry_mtime(entry);
	node->mtime.tv_nsec = archive_entry_mtime_nsec(entry);
	return take_xattrs(tree, node, entry, err);
}

static int take_content(struct node *node, struct archive_entry *entry, uint64_t *content_left,
			struct error *err)
{
	la_int64_t offset, len;

	node->size = archive_entry_size(entry);
	if (node->size > *content_left)
		return error_set(err, 0, "the image's files pass the size limit; " REMEDY_BYTES);
	*content_left -= node->size;
	node->blocks = blocks_for(node->size);
	node->sparse = archive_entry_sparse_reset(entry) > 0;
	if (node->sparse) {
		uint64_t blocks = 0;

		while (archive_entry_sparse_next(entry, &offset, &len) == ARCHIVE_OK)
			blocks += blocks_for(len) + 1;
		node->blocks = MIN(node->blocks, blocks);
	}
	return 0;
}

static int take_target(struct tree *tree, struct node *node, struct archive_entry *entry,
		       struct error *err)
{
	const char *target = archive_entry_symlink(entry);

	if (!target || !*target || strlen(target) > PATH_BYTES_MAX)
		return error_set(err, 0, "a link's target must have 1 to %d bytes; " REMEDY_REBUILD,
				 PATH_BYTES_MAX);
	node->target = xstrdup(target);
	return tree_charge(tree, 0, strlen(target), err);
}

static int take_device(struct node *node, struct archive_entry *entry, struct error *err)
{
	if (archive_entry_rdevmajor(entry) > DEVICE_MAJOR_MAX ||
	    archive_entry_rdevminor(entry) > DEVICE_MINOR_MAX)
		return error_set(err, 0, "its device number is out of range; " REMEDY_REBUILD);
	node->major = archive_entry_rdevmajor(entry);
	node->minor = archive_entry_rdevminor(entry);
	return 0;
}

static int take_body(struct tree *tree, struct node *node, struct archive_entry *entry,
		     uint64_t *content_left, struct error *err)
{
	switch (node->mode & S_IFMT) {
	case S_IFREG:
		return take_content(node, entry, content_left, err);
	case S_IFLNK:
		return take_target(tree, node, entry, err);
	case S_IFCHR:
	case S_IFBLK:
		return take_device(node, entry, err);
	case S_IFDIR:
	case S_IFIFO:
	case S_IFSOCK:
		return 0;
	default:
		return error_set(err, 0, "its type is unknown; " REMEDY_REBUILD);
	}
}

static int apply_hard_link(struct tree *tree, struct node *folder, const char *name,
			   const char *target, struct error *err)
{
	struct split_path path;
	struct node *target_folder;

	if (split_path(target, &path, err) < 0 ||
	    tree_find(tree, path.folder, &target_folder, err) < 0)
		return -1;
	struct child *original = target_folder ? tree_child(target_folder, path.name) : NULL;

	if (!original || S_ISDIR(original->node->mode))
		return error_set(err, 0,
				 "it is a hard link to \"%.200s\", which is not a file in the "
				 "image; " REMEDY_REBUILD,
				 target);
	return tree_link(tree, folder, name, original->node, err);
}

static int merge_folder(struct tree *tree, struct node *folder, struct archive_entry *entry,
			struct error *err)
{
	tree_reset_folder(folder);
	return take_attributes(tree, folder, entry, err);
}

static int apply_entry(struct tree *tree, struct archive_entry *entry, uint64_t position,
		       uint64_t *content_left, struct error *err)
{
	const char *hard_link = archive_entry_hardlink(entry);
	bool is_folder = !hard_link && archive_entry_filetype(entry) == AE_IFDIR;
	struct split_path path;
	struct node *folder;

	if (tree_charge(tree, 1, 0, err) < 0 ||
	    split_path(archive_entry_pathname(entry) ?: "", &path, err) < 0)
		return -1;
	if (!*path.name && !is_folder)
		return error_set(err, 0, "the root must be a folder; " REMEDY_REBUILD);
	if (!*path.name)
		return merge_folder(tree, tree->root, entry, err);
	if (text_after(path.name, WHITEOUT_PREFIX))
		return apply_whiteout(tree, &path, err);
	if (strstr(path.folder, "/" WHITEOUT_PREFIX) &&
	    !text_equal(path.folder, "/" AUFS_LINK_FOLDER))
		return error_set(err, 0, "it is inside a whiteout; " REMEDY_REBUILD);
	if (tree_make_folders(tree, path.folder, &folder, err) < 0)
		return -1;
	if (hard_link)
		return apply_hard_link(tree, folder, path.name, hard_link, err);

	struct child *old = tree_child(folder, path.name);

	if (is_folder && old && S_ISDIR(old->node->mode)) {
		old->layer = tree->layer;
		return merge_folder(tree, old->node, entry, err);
	}
	struct node *node = tree_add_node(tree, archive_entry_filetype(entry));

	node->position = position;
	if (take_body(tree, node, entry, content_left, err) < 0 ||
	    take_attributes(tree, node, entry, err) < 0)
		return -1;
	return tree_link(tree, folder, path.name, node, err);
}

int layer_apply(struct tree *tree, struct tar *tar, uint64_t *content_left, struct error *err)
{
	struct archive_entry *entry;
	int status;

	tree->layer++;
	while ((status = tar_next(tar, &entry, err)) > 0)
		if (apply_entry(tree, entry, tar_position(tar), content_left, err) < 0)
			return error_prefix(err, "entry \"%.200s\"",
					    archive_entry_pathname(entry) ?: "");
	tree_unlink(tree->root, AUFS_LINK_FOLDER);
	return status;
}
