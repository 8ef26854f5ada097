/*
 * A filesystem in memory, without file contents. Archive paths are resolved here and nowhere
 * else, so there is no outside for them to reach: ".." stops at the root, as in a chroot.
 */
#pragma once

#include <sys/stat.h>

#include "api/programs/image/base/options.h"
#include "lib/base/error.h"

struct xattr {
	struct xattr *next;
	char *name;
	size_t len;
	char value[];
};

struct node {
	struct node *next; /* in the order of creation, which is that of the archives */
	unsigned layer;	   /* the one that gave it its attributes */
	mode_t mode;
	uint32_t uid, gid;
	struct timespec mtime;
	struct xattr *xattrs;

	/* Regular files */
	uint64_t size;
	uint64_t position; /* of the content, in the layer's expanded bytes */
	uint64_t blocks;   /* the most that the content can take on disk */
	bool sparse;
	/* Symbolic links */
	char *target;
	/* Devices */
	uint32_t major, minor;
	/* Folders */
	struct node *parent;
	void *children; /* a tsearch tree of struct child */
	size_t child_count;
	unsigned depth;
	unsigned cleared_in_layer;

	/* Set when the disk is planned. They stay 0 in a node that no name leads to any more. */
	uint32_t inode;
	uint32_t links;
};

struct child {
	const char *name;
	struct node *node;
	unsigned layer; /* the last one to make it, or to put something below it */
};

struct tree {
	struct node *root, *newest;
	unsigned layer; /* the one being applied, from 1 */
	uint64_t entries_left;
	uint64_t memory_left;
};

struct tree tree_new(uint64_t max_entries);
void tree_free(struct tree *tree);

#define autotree __attribute__((cleanup(tree_free)))

/* Counts against the limits. */
int tree_charge(struct tree *tree, uint64_t entries, uint64_t memory, struct error *err);
/* The tree owns it, with or without a name. */
struct node *tree_add_node(struct tree *tree, mode_t mode);
/* Makes it root's, with mode 755 and no extended attributes. */
void tree_reset_folder(struct node *folder);

struct child *tree_child(const struct node *folder, const char *name);
/* folder->child_count of them, by name. The caller frees the array. */
struct child **tree_children(const struct node *folder);
/* Replaces whatever has that name. */
int tree_link(struct tree *tree, struct node *folder, const char *name, struct node *node,
	      struct error *err);
void tree_unlink(struct node *folder, const char *name);

/* Both follow every symbolic link. The first sets *found to NULL if the path leads nowhere. */
int tree_find(struct tree *tree, const char *path, struct node **found, struct error *err);
int tree_make_folders(struct tree *tree, const char *path, struct node **folder, struct error *err);
