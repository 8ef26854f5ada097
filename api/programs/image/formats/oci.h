/* Indexes, manifests and configs, in OCI's dialect or Docker's, wherever they are stored. */
#pragma once

#include "api/programs/image/base/digest.h"
#include "api/programs/image/base/options.h"
#include "lib/base/buffer.h"
#include "lib/base/fields.h"

#define OCI_INDEX_TYPE "application/vnd.oci.image.index.v1+json"
#define OCI_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"
#define DOCKER_INDEX_TYPE "application/vnd.docker.distribution.manifest.list.v2+json"
#define DOCKER_MANIFEST_TYPE "application/vnd.docker.distribution.manifest.v2+json"

struct descriptor {
	struct digest digest;
	uint64_t size;
};

struct oci_store {
	/* Appends the blob to out. It need not check it. */
	int (*load)(void *context, const struct descriptor *wanted, bool is_manifest,
		    struct buffer *out, struct error *err);
	void *context;
};

struct oci_image {
	struct descriptor manifest, config;
	struct buffer manifest_text, config_text;
	json_t *settings; /* env, user, workingDir, entrypoint and cmd */
	size_t layer_count;
	struct descriptor layers[LAYERS_MAX];
	struct digest diff_ids[LAYERS_MAX];
};

struct oci_image *oci_image_new(void);
void oci_image_free(struct oci_image **image);

#define autoimage __attribute__((cleanup(oci_image_free)))

/* From the index or manifest in image->manifest_text to the image for arch. */
int oci_resolve(struct oci_image *image, const struct oci_store *store, const char *arch,
		struct error *err);
int oci_set_layer_count(struct oci_image *image, size_t count, struct error *err);
/* Fills in settings and diff_ids from config_text. layer_count must be set. */
int oci_read_config(struct oci_image *image, const char *arch, struct error *err);
/* The settings of an image that has no config. */
json_t *oci_empty_settings(void);
int oci_check_size(uint64_t actual, const struct descriptor *wanted, struct error *err);
int oci_check_json_size(uint64_t size, struct error *err);
int oci_check_schema(const json_t *document, struct error *err);
