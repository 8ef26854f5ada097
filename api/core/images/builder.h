/* What a build does in its sandbox, where builder.sh drives buildah. These are for jobs. */
#pragma once

#include "api/core/images/build_log.h"
#include "api/node/node.h"

#define BUILDER_CACHE_FOLDER "/cache"

struct builder {
	const char *sandbox_id;
	const json_t *input; /* the request's */
	uint64_t deadline_ns;
	struct program_watch watch;
	struct build_log log;
	json_t *names;	 /* of the images that the Dockerfile may start from */
	json_t *cached;	 /* the ids of the account's images that the cache has */
	bool has_exited; /* by itself, so that its cache is whole */
};

/* Sends the context, and fills names and cached. */
int builder_prepare(struct builder *builder, int context_fd, struct error *err);
/* Sends an OCI archive of the account's image with this id. */
int builder_send_image(struct builder *builder, const char *id, int archive_fd, struct error *err);
/* own has a name and an id for each such image. Gives a file with no name, of up to max bytes. */
int builder_build(struct builder *builder, const json_t *own, uint64_t max, struct error *err);
