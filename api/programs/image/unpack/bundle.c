#include "api/programs/image/unpack/bundle.h"

#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define OCI_INDEX "index.json"
#define DOCKER_MANIFEST "manifest.json"
#define HEX_DIGITS "0123456789abcdef"
#define SHA256_DIGITS 64

static bool has_member(const struct bundle *bundle, const char *name)
{
	return tree_child(bundle->members->root, name);
}

/* Links are followed, since `docker save` stores a repeated layer as one. */
static int find_member(struct bundle *bundle, const char *path, struct span *span,
		       struct error *err)
{
	struct node *node;

	if (tree_find(bundle->members, path, &node, err) < 0)
		return -1;
	if (!node || !S_ISREG(node->mode))
		return error_set(err, 0, "the archive has no file %.200s; " REMEDY_DAMAGED, path);
	if (node->sparse)
		return error_set(err, 0, "%.200s is stored sparse; run tar without --sparse", path);
	*span = (struct span){ bundle->fd, node->position, node->size };
	return 0;
}

static int load_member(struct bundle *bundle, const char *path, struct buffer *out,
		       struct error *err)
{
	struct span span;

	if (find_member(bundle, path, &span, err) < 0 || oci_check_json_size(span.size, err) < 0 ||
	    span_read(&span, 0, buffer_reserve(out, span.size), span.size, err) < 0)
		return -1;
	buffer_commit(out, span.size);
	return 0;
}

static json_t *load_json(struct bundle *bundle, const char *path, struct error *err)
{
	autobuffer struct buffer text = { 0 };
	json_error_t problem;

	if (load_member(bundle, path, &text, err) < 0)
		return NULL;
	json_t *value = json_loadb(buffer_text(&text), text.len, JSON_REJECT_DUPLICATES, &problem);

	if (!value)
		error_set(err, 0, "%s: malformed JSON: %s; " REMEDY_DAMAGED, path, problem.text);
	return value;
}

static bool has_member_named_by_digest(const struct bundle *bundle)
{
	autofree struct child **children = tree_children(bundle->members->root);

	for (size_t i = 0; i < bundle->members->root->child_count; i++)
		if (strspn(children[i]->name, HEX_DIGITS) == SHA256_DIGITS)
			return true;
	return has_member(bundle, "blobs");
}

/* A root filesystem may have an index.json or a manifest.json of its own, so those are not proof.
 */
enum bundle_kind bundle_detect(struct bundle *bundle)
{
	struct error ignored;
	autojson json_t *index = load_json(bundle, OCI_INDEX, &ignored);
	autojson json_t *manifest = load_json(bundle, DOCKER_MANIFEST, &ignored);
	bool lists_image = json_object_get(json_array_get(manifest, 0), "Config");
	bool has_parts = has_member_named_by_digest(bundle);

	/* Where there are both, the index is better, for it has sizes and digests. Some are empty.
	 */
	if (lists_image && index && !json_array_size(json_object_get(index, "manifests")))
		return BUNDLE_DOCKER;
	if (has_member(bundle, OCI_INDEX) && (has_parts || has_member(bundle, "oci-layout")))
		return BUNDLE_OCI;
	if (lists_image || (has_parts && (has_member(bundle, DOCKER_MANIFEST) ||
					  has_member(bundle, "repositories"))))
		return BUNDLE_DOCKER;
	return has_member(bundle, "oci-layout") ? BUNDLE_OCI : BUNDLE_NONE;
}

static int check_layer(struct bundle *bundle, const struct span *span,
		       const struct digest *expected, struct error *err)
{
	struct digest actual;

	if (span_digest(span, expected, bundle->report, &actual, err) < 0)
		return -1;
	return digest_check(&actual, expected, err);
}

static int load_blob(void *context, const struct descriptor *wanted, bool is_manifest,
		     struct buffer *out, struct error *err)
{
	autofree char *path = digest_blob_path(&wanted->digest);

	return load_member(context, path, out, err);
}

static int read_oci(struct bundle *bundle, const char *arch, struct oci_image *image,
		    struct span *layers, struct error *err)
{
	if (load_member(bundle, OCI_INDEX, &image->manifest_text, err) < 0 ||
	    oci_resolve(image, &(struct oci_store){ load_blob, bundle }, arch, err) < 0)
		return -1;
	for (size_t i = 0; i < image->layer_count; i++) {
		const struct descriptor *layer = &image->layers[i];
		autofree char *path = digest_blob_path(&layer->digest);

		report_step(bundle->report, "checking layer %zu of %zu", i + 1, image->layer_count);
		if (find_member(bundle, path, &layers[i], err) < 0 ||
		    oci_check_size(layers[i].size, layer, err) < 0 ||
		    check_layer(bundle, &layers[i], &layer->digest, err) < 0)
			return error_prefix(err, "layer %zu", i + 1);
	}
	return 0;
}

/* Docker's format states the config's digest only in its name: HEX.json, or one that ends in HEX.
 */
static int read_docker_config(struct bundle *bundle, const char *path, struct oci_image *image,
			      struct error *err)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	const char *hex = text_after(name, "sha256:") ?: name;

	if (load_member(bundle, path, &image->config_text, err) < 0)
		return -1;
	image->config.digest =
		digest_of(buffer_text(&image->config_text), image->config_text.len, NULL);
	if (strspn(hex, HEX_DIGITS) != SHA256_DIGITS)
		return 0;

	struct digest named;

	snprintf(named.text, sizeof(named.text), "sha256:%.*s", SHA256_DIGITS, hex);
	return digest_check(&image->config.digest, &named, err);
}

static int read_docker(struct bundle *bundle, const char *arch, struct oci_image *image,
		       struct span *layers, struct error *err)
{
	if (!has_member(bundle, DOCKER_MANIFEST))
		return error_set(err, 0,
				 "the archive has no " DOCKER_MANIFEST
				 "; save the image again with Docker 1.10 or later");
	autojson json_t *manifest = load_json(bundle, DOCKER_MANIFEST, err);

	if (!manifest)
		return -1;
	const json_t *entry = json_array_get(manifest, 0),
		     *paths = json_object_get(entry, "Layers");
	const json_t *config = json_object_get(entry, "Config");

	if (!json_is_string(config))
		return error_set(err, 0, DOCKER_MANIFEST " lists no image; " REMEDY_DAMAGED);
	for (size_t i = 1; i < json_array_size(manifest); i++)
		if (!json_equal(config, json_object_get(json_array_get(manifest, i), "Config")))
			return error_set(err, 0, "the archive holds several images; save just one");
	if (read_docker_config(bundle, json_string_value(config), image, err) < 0)
		return error_prefix(err, "config");
	if (oci_set_layer_count(image, json_array_size(paths), err) < 0 ||
	    oci_read_config(image, arch, err) < 0)
		return -1;
	for (size_t i = 0; i < image->layer_count; i++)
		if (find_member(bundle, json_string_value(json_array_get(paths, i)) ?: "",
				&layers[i], err) < 0)
			return error_prefix(err, "layer %zu", i + 1);
	return 0;
}

int bundle_read(struct bundle *bundle, enum bundle_kind kind, const char *arch,
		struct oci_image *image, struct span layers[LAYERS_MAX], struct error *err)
{
	return kind == BUNDLE_OCI ? read_oci(bundle, arch, image, layers, err)
				  : read_docker(bundle, arch, image, layers, err);
}
