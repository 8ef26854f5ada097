#include "api/programs/image/ext4/tree.h"

#include <search.h>
#include <stdlib.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

/* What malloc and tsearch add to a node and its name, roughly. */
#define BOOKKEEPING_BYTES 64

struct walk {
	struct tree *tree;
	bool creates;
	unsigned hops;
	struct error *err;
};

struct tree tree_new(uint64_t max_entries)
{
	struct node *root = xcalloc(1, sizeof(*root));

	tree_reset_folder(root);
	root->parent = root;
	return (struct tree){ .root = root,
			      .newest = root,
			      .entries_left = max_entries,
			      .memory_left = TREE_MEMORY_MAX };
}

static void free_xattrs(struct node *node)
{
	while (node->xattrs) {
		struct xattr *xattr = node->xattrs;

		node->xattrs = xattr->next;
		free(xattr->name);
		free(xattr);
	}
}

void tree_free(struct tree *tree)
{
	while (tree->root) {
		struct node *node = tree->root;

		tree->root = node->next;
		tdestroy(node->children, free);
		free_xattrs(node);
		free(node->target);
		free(node);
	}
}

int tree_charge(struct tree *tree, uint64_t entries, uint64_t memory, struct error *err)
{
	if (entries > tree->entries_left)
		return error_set(err, 0,
				 "the image has too many entries; use a smaller image, or raise "
				 "--max-entries");
	memory += entries * (sizeof(struct node) + sizeof(struct child) + BOOKKEEPING_BYTES);
	if (memory > tree->memory_left)
		return error_set(err, 0,
				 "the image's names and attributes take over 1 GiB; use an image "
				 "with fewer files");
	tree->entries_left -= entries;
	tree->memory_left -= memory;
	return 0;
}

struct node *tree_add_node(struct tree *tree, mode_t mode)
{
	struct node *node = xcalloc(1, sizeof(*node));

	node->mode = mode;
	node->layer = tree->layer;
	tree->newest->next = node;
	tree->newest = node;
	return node;
}

void tree_reset_folder(struct node *folder)
{
	folder->mode = S_IFDIR | 0755;
	folder->uid = folder->gid = 0;
	free_xattrs(folder);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct child *)a)->name, ((const struct child *)b)->name);
}

struct child *tree_child(const struct node *folder, const char *name)
{
	struct child **slot =
		tfind(&(struct child){ .name = name }, &folder->children, compare_names);

	return slot ? *slot : NULL;
}

static void collect_child(const void *slot, VISIT visit, void *context)
{
	struct child ***next = context;

	if (visit == postorder || visit == leaf)
		*(*next)++ = *(struct child *const *)slot;
}

struct child **tree_children(const struct node *folder)
{
	struct child **children = xcalloc(folder->child_count, sizeof(struct child *));
	struct child **next = children;

	twalk_r(folder->children, collect_child, &next);
	return children;
}

int tree_link(struct tree *tree, struct node *folder, const char *name, struct node *node,
	      struct error *err)
{
	struct child *child = tree_child(folder, name);

	if (S_ISDIR(node->mode)) {
		if (folder->depth == FOLDER_DEPTH_MAX)
			return error_set(err, 0, "folders nest over %d deep; " REMEDY_REBUILD,
					 FOLDER_DEPTH_MAX);
		node->parent = folder;
		node->depth = folder->depth + 1;
	}
	if (!child) {
		size_t size = strlen(name) + 1;

		if (tree_charge(tree, 0, size, err) < 0)
			return -1;
		child = xcalloc(1, sizeof(*child) + size);
		child->name = memcpy(child + 1, name, size);
		if (!tsearch(child, &folder->children, compare_names)) {
			free(child);
			return error_set(err, 0, "out of memory; use an image with fewer files");
		}
		folder->child_count++;
	}
	child->node = node;
	child->layer = tree->layer;
	return 0;
}

void tree_unlink(struct node *folder, const char *name)
{
	struct child *child = tree_child(folder, name);

	if (!child)
		return;
	tdelete(child, &folder->children, compare_names);
	folder->child_count--;
	free(child);
}

static int walk_path(struct walk *walk, const char *path, struct node **at);

/* Moves *at from a folder to what name leads to. */
static int walk_name(struct walk *walk, const char *name, struct node **at)
{
	struct node *folder = *at;

	if (text_equal(name, "."))
		return 0;
	if (text_equal(name, "..")) {
		*at = folder->parent;
		return 0;
	}
	struct child *child = tree_child(folder, name);

	if (!child && walk->creates) {
		if (tree_charge(walk->tree, 1, 0, walk->err) < 0)
			return -1;
		*at = tree_add_node(walk->tree, S_IFDIR | 0755);
		return tree_link(walk->tree, folder, name, *at, walk->err);
	}
	if (child && S_ISLNK(child->node->mode)) {
		if (++walk->hops > SYMLINK_HOPS_MAX)
			return error_set(walk->err, 0,
					 "its path has over %d symbolic links, or a loop of "
					 "them; " REMEDY_REBUILD,
					 SYMLINK_HOPS_MAX);
		return walk_path(walk, child->node->target, at);
	}
	if (child && walk->creates) {
		if (!S_ISDIR(child->node->mode))
			return error_set(walk->err, 0,
					 "\"%s\" in its path is not a folder; " REMEDY_REBUILD,
					 name);
		child->layer = walk->tree->layer;
	}
	*at = child ? child->node : NULL;
	return 0;
}

static int walk_path(struct walk *walk, const char *path, struct node **at)
{
	if (*path == '/')
		*at = walk->tree->root;
	while (*at && *(path += strspn(path, "/"))) {
		char name[NAME_BYTES_MAX + 1];
		size_t len = strcspn(path, "/");

		if (len > NAME_BYTES_MAX)
			return error_set(walk->err, 0, "a name has over %d bytes; " REMEDY_REBUILD,
					 NAME_BYTES_MAX);
		memcpy(name, path, len);
		name[len] = '\0';
		path += len;
		if (!S_ISDIR((*at)->mode))
			*at = NULL;
		else if (walk_name(walk, name, at) < 0)
			return -1;
	}
	return 0;
}

int tree_find(struct tree *tree, const char *path, struct node **found, struct error *err)
{
	*found = tree->root;
	return walk_path(&(struct walk){ .tree = tree, .err = err }, path, found);
}

int tree_make_folders(struct tree *tree, const char *path, struct node **folder, struct error *err)
{
	*folder = tree->root;
	return walk_path(&(struct walk){ .tree = tree, .creates = true, .err = err }, path, folder);
}
