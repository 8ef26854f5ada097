#include "api/programs/image/ext4/disk.h"

#include <string.h>

#include "api/programs/image/ext4/folder.h"
#include "api/programs/image/ext4/inode.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/proto/wire.h"

#define LOST_AND_FOUND "lost+found"

struct plan {
	uint32_t next_inode;
	uint64_t blocks;
	uint64_t content_bytes;
};

/* e2fsck counts a filesystem without this folder as faulty. */
static int add_lost_and_found(struct tree *tree, struct error *err)
{
	struct child *child = tree_child(tree->root, LOST_AND_FOUND);

	if (child && S_ISDIR(child->node->mode))
		return 0;
	return tree_link(tree, tree->root, LOST_AND_FOUND, tree_add_node(tree, S_IFDIR | 0700),
			 err);
}

/* Numbers what is still in the tree, counts its links, and adds up the room that it needs. */
static int plan_folder(struct plan *plan, struct node *folder, struct error *err)
{
	autofree struct child **children = tree_children(folder);
	uint64_t record_bytes = 0;

	folder->links = 2;
	for (size_t i = 0; i < folder->child_count; i++) {
		struct node *node = children[i]->node;

		record_bytes += folder_record_size(children[i]->name);
		if (!node->inode) {
			node->inode = plan->next_inode++;
			plan->blocks += node->blocks + !!node->xattrs;
			plan->blocks += node->target &&
					strlen(node->target) >= EXT2_N_BLOCKS * sizeof(__u32);
			plan->content_bytes += node->size;
		}
		if (S_ISDIR(node->mode))
			folder->links++;
		else if (++node->links > HARD_LINKS_MAX)
			return error_set(err, 0, "\"%s\" has over %d hard links; " REMEDY_REBUILD,
					 children[i]->name, HARD_LINKS_MAX);
	}
	plan->blocks += folder_blocks(record_bytes);
	/* Afterwards, so that the inodes of one folder lie side by side. */
	for (size_t i = 0; i < folder->child_count; i++)
		if (S_ISDIR(children[i]->node->mode) &&
		    plan_folder(plan, children[i]->node, err) < 0)
			return -1;
	return 0;
}

static bool has_content(const struct node *node)
{
	return node->inode && node->size;
}

static int write_all_without_content(struct volume *volume, const struct tree *tree,
				     uint32_t inodes, struct report *report, struct error *err)
{
	uint32_t seen = 0;

	report_step(report, "writing folders");
	for (const struct node *node = tree->root; node; node = node->next) {
		autowriter struct inode_writer writer = { .volume = volume, .node = node };

		seen += !!node->inode;
		if (!node->inode || has_content(node))
			continue;
		report_progress(report, seen, inodes);
		if (S_ISDIR(node->mode) ? folder_write(volume, node, err)
					: inode_finish(&writer, err))
			return -1;
	}
	return 0;
}

static int write_file(struct volume *volume, const struct node *node, struct tar *tar,
		      struct error *err)
{
	autowriter struct inode_writer writer = { .volume = volume, .node = node };
	struct tar_piece piece;
	int status;

	while ((status = tar_read(tar, &piece, err)) > 0) {
		if (piece.len && (piece.offset < writer.end || piece.offset > node->size ||
				  piece.len > node->size - piece.offset))
			return error_set(err, 0, "a sparse file's map is wrong; " REMEDY_DAMAGED);
		if (inode_write(&writer, piece.offset, piece.data, piece.len, err) < 0)
			return -1;
	}
	return status < 0 ? -1 : inode_finish(&writer, err);
}

static const struct node *first_with_content(const struct node *node)
{
	while (node && !has_content(node))
		node = node->next;
	return node;
}

/* Writes *next and the other files of its layer, and moves *next past them. */
static int write_layer(struct volume *volume, const struct tar_source *source,
		       const struct node **next, struct report *report, struct error *err)
{
	autotar struct tar *tar = tar_open(source, report, err);
	unsigned layer = (*next)->layer;
	struct archive_entry *entry;
	int status;

	if (!tar)
		return -1;
	while ((status = tar_next(tar, &entry, err)) > 0) {
		if (!*next || (*next)->layer != layer || (*next)->position != tar_position(tar))
			continue;
		if (write_file(volume, *next, tar, err) < 0)
			return error_prefix(err, "entry \"%.200s\"",
					    archive_entry_pathname(entry) ?: "");
		*next = first_with_content((*next)->next);
	}
	if (status == 0 && *next && (*next)->layer == layer)
		return error_set(err, 0, "the source changed during the import; try again");
	return status;
}

int disk_write(int fd, struct tree *tree, const struct tar_source *layers, struct report *report,
	       struct disk_sizes *sizes, struct error *err)
{
	struct plan plan = { .next_inode = EXT2_GOOD_OLD_FIRST_INO };
	autovolume struct volume volume = { 0 };

	tree->root->inode = EXT2_ROOT_INO;
	if (add_lost_and_found(tree, err) < 0 || plan_folder(&plan, tree->root, err) < 0 ||
	    volume_create(&volume, fd, plan.blocks, plan.next_inode, err) < 0 ||
	    write_all_without_content(&volume, tree, plan.next_inode, report, err) < 0)
		return -1;
	for (const struct node *next = first_with_content(tree->root); next;) {
		report_step(report, "writing layer %u of %u", next->layer, tree->layer);
		if (write_layer(&volume, &layers[next->layer - 1], &next, report, err) < 0)
			return -1;
	}
	*sizes = (struct disk_sizes){ plan.content_bytes, volume.bytes };
	return volume_finish(&volume, err);
}

/* With no lost+found, since databases want an empty folder. */
int disk_write_blank(int fd, uint64_t bytes, struct error *err)
{
	autovolume struct volume volume = { .bytes = bytes };
	autotree struct tree tree = tree_new(1);

	tree.root->inode = EXT2_ROOT_INO;
	tree.root->links = 2;
	tree.root->mode = S_IFDIR | WIRE_UNCLAIMED_MODE;
	tree.root->mtime.tv_sec = clock_wall_ns() / NS_PER_S;
	return volume_create(&volume, fd, 0, 0, err)
		       ?: folder_write(&volume, tree.root, err) ?: volume_finish(&volume, err);
}
