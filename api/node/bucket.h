/* The part of node.h that only a cluster needs: its bucket, and this node's copies of folders. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct node;

/* A failure of the bucket itself is FAULT_PASSING. */
struct bucket {
	struct node *node; /* whose stop breaks transfers off; or NULL */
	int program_fd;
	const char *url;
};

/* Job. These three are for objects of up to 1 MiB. */
int bucket_put(const struct bucket *bucket, const char *name, const struct buffer *bytes,
	       struct error *err);
int bucket_get(const struct bucket *bucket, const char *name, struct buffer *bytes,
	       struct error *err);
int bucket_delete_chunks(const struct bucket *bucket, const json_t *names, struct error *err);

/*
 * A file goes there in chunks of 1 MiB, of which those with only zeroes are left out. A chunk is
 * named by a hash with its account's key, and is compressed and sealed.
 */
struct transfer {
	const struct bucket *bucket;
	const char *parent, *id; /* of the folder here */
	int64_t account;
	/* Each has a "name", a "size", and the names of its "chunks" by their places. */
	json_t *files;
	json_t *objects;  /* by the names of their chunks */
	char transit[32]; /* the name of its folder meanwhile */
};

/* Job. Sets the files, from a copy of the folder that nothing changes. */
int transfer_scan(struct transfer *transfer, struct error *err);
/* Asked before each batch. 1 goes on, and 0 or -1 becomes the result. */
typedef int transfer_check(struct transfer *transfer, struct error *err);
/* Job. After that, sends those chunks that have an object. Gives 1 once all are there. */
int transfer_send(struct transfer *transfer, transfer_check *check, struct error *err);
/* Job. Makes or replaces the folder. It takes what it can from the old one, and from this image. */
int transfer_fetch(struct transfer *transfer, const char *image_id, int64_t version,
		   struct error *err);
/* Job. */
void transfer_end(struct transfer *transfer);

#define NO_FOLDER (-2)
#define NO_VERSION (-1)

/* Of the upload that the folder was last equal to, or one of the two above. */
int64_t folder_version(const char *parent, const char *id);
void folder_set_version(const char *parent, const char *id, int64_t version);
/* Job. Each has a "parent", an "id" and a "version". The one that was used longest ago is first. */
json_t *folders_list(void);
/* It is gone on return, so its name can be used again. Nobody may be holding it. */
void folder_discard(struct node *node, const char *parent, const char *id);
/*
 * Job. Removes shared files that no folder has. With is_start it also removes what transfers have
 * left, and gives a version to the images from before the cluster.
 */
void transit_tidy(bool is_start);
/* Appends the ids of up to so many images that have a template here, each after a space. */
void templates_list_images(struct node *node, unsigned most, struct buffer *ids);
