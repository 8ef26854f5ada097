/* Several objects for one run of sbx-bucket. All of it is for jobs. */
#pragma once

#include "api/model/bucket_protocol.h"
#include "api/node/node.h"

#define CHUNKS_FOLDER "chunks/"

struct objects {
	json_t *list;
	struct optional_fd slots;
};

#define autoobjects __attribute__((cleanup(objects_clear)))

/* bytes is NULL but for a PUT. */
int objects_add(struct objects *objects, const char *folder, const char *name,
		const struct buffer *bytes, struct error *err);
static inline bool objects_are_many(const struct objects *objects)
{
	return json_array_size(objects->list) == BUCKET_OBJECTS_MAX;
}
int objects_exchange(struct objects *objects, const struct bucket *bucket, const char *method,
		     struct error *err);
/* After a GET. It appends. */
int objects_read(const struct objects *objects, size_t index, struct buffer *bytes,
		 struct error *err);
void objects_clear(struct objects *objects);
