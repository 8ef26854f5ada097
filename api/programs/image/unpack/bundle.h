/* A tar archive that holds an image in parts: an OCI layout, or the output of `docker save`. */
#pragma once

#include "api/programs/image/base/span.h"
#include "api/programs/image/ext4/tree.h"
#include "api/programs/image/formats/oci.h"

enum bundle_kind {
	BUNDLE_NONE, /* the archive is a root filesystem itself */
	BUNDLE_OCI,
	BUNDLE_DOCKER,
};

struct bundle {
	int fd; /* the archive, not compressed */
	struct tree *members;
	struct report *report;
};

enum bundle_kind bundle_detect(struct bundle *bundle);
/* Finds the image for arch and its layers, and checks every size and digest but the diff IDs. */
int bundle_read(struct bundle *bundle, enum bundle_kind kind, const char *arch,
		struct oci_image *image, struct span layers[LAYERS_MAX], struct error *err);
