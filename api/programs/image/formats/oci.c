#include "api/programs/image/formats/oci.h"

#include <inttypes.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define REMEDY_NOT_AN_IMAGE "use a container image for Linux"
#define PLATFORM_LIST_MAX 300

enum fit {
	FIT_NONE,
	FIT_UNSTATED,	   /* the config will tell */
	FIT_OTHER_VARIANT, /* may need a newer CPU */
	FIT_EXACT,
};

struct oci_image *oci_image_new(void)
{
	return xcalloc(1, sizeof(struct oci_image));
}

void oci_image_free(struct oci_image **image)
{
	buffer_free(&(*image)->manifest_text);
	buffer_free(&(*image)->config_text);
	json_decref((*image)->settings);
	free(*image);
}

/* "" if there is none. Unknown and odd fields are no error in these formats. */
static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static json_t *parse_document(const struct buffer *text, const char *what, struct error *err)
{
	json_t *document = fields_parse(buffer_text(text), text->len, err);

	if (!document) {
		error_prefix(err, "%s", what);
		error_remedy(err, REMEDY_DAMAGED);
	}
	return document;
}

static int parse_descriptor(const json_t *object, struct descriptor *descriptor, struct error *err)
{
	const json_t *size = json_object_get(object, "size");

	if (!digest_parse(text_of(object, "digest"), &descriptor->digest))
		return error_set(err, 0,
				 "\"%.150s\" is not a SHA-256 or SHA-512 digest; " REMEDY_DAMAGED,
				 text_of(object, "digest"));
	if (!json_is_integer(size) || json_integer_value(size) < 0)
		return error_set(err, 0, "%s has no valid size; " REMEDY_DAMAGED,
				 descriptor->digest.text);
	descriptor->size = json_integer_value(size);
	return 0;
}

int oci_check_size(uint64_t actual, const struct descriptor *wanted, struct error *err)
{
	if (actual == wanted->size)
		return 0;
	return error_set(err, 0, "the size is %" PRIu64 " bytes, not %" PRIu64 "; " REMEDY_DAMAGED,
			 actual, wanted->size);
}

int oci_check_json_size(uint64_t size, struct error *err)
{
	if (size <= JSON_BYTES_MAX)
		return 0;
	return error_set(err, 0,
			 "the JSON has over %" PRIu64 " MiB; build the image with less metadata",
			 JSON_BYTES_MAX / MIB);
}

int oci_check_schema(const json_t *document, struct error *err)
{
	if (json_integer_value(json_object_get(document, "schemaVersion")) == 2)
		return 0;
	return error_set(
		err, 0,
		"the schema version is not 2; push or save the image again with a current tool");
}

static int load_checked(const struct oci_store *store, const struct descriptor *wanted,
			bool is_manifest, struct buffer *text, struct error *err)
{
	buffer_free(text);
	if (oci_check_json_size(wanted->size, err) == 0 &&
	    store->load(store->context, wanted, is_manifest, text, err) == 0 &&
	    oci_check_size(text->len, wanted, err) == 0) {
		struct digest actual = digest_of(buffer_text(text), text->len, &wanted->digest);

		if (digest_check(&actual, &wanted->digest, err) == 0)
			return 0;
	}
	return error_prefix(err, "%s %.19s", is_manifest ? "manifest" : "config",
			    wanted->digest.text);
}

static enum fit rate_entry(const json_t *entry, const char *arch)
{
	const json_t *platform = json_object_get(entry, "platform");
	const char *type = text_of(entry, "mediaType"), *variant = text_of(platform, "variant");
	const char *artifact = text_of(entry, "artifactType");

	if (*type && !text_equal(type, OCI_MANIFEST_TYPE) && !text_equal(type, OCI_INDEX_TYPE) &&
	    !text_equal(type, DOCKER_MANIFEST_TYPE) && !text_equal(type, DOCKER_INDEX_TYPE))
		return FIT_NONE;
	if (!json_is_object(platform))
		return *artifact && !strstr(artifact, ".image.") ? FIT_NONE : FIT_UNSTATED;
	if (!text_equal(text_of(platform, "os"), "linux") ||
	    !text_equal(text_of(platform, "architecture"), arch))
		return FIT_NONE;
	if (!*variant || text_equal(variant, text_equal(arch, "arm64") ? "v8" : "v1"))
		return FIT_EXACT;
	return FIT_OTHER_VARIANT;
}

static bool are_different_tagged_images(const json_t *a, const json_t *b)
{
	const char *key = "org.opencontainers.image.ref.name";

	return *text_of(json_object_get(a, "annotations"), key) &&
	       *text_of(json_object_get(b, "annotations"), key) &&
	       !text_equal(text_of(a, "digest"), text_of(b, "digest"));
}

static int refuse_platforms(const json_t *entries, const char *arch, struct error *err)
{
	autobuffer struct buffer offered = { 0 };
	const json_t *entry;
	size_t i;

	json_array_foreach(entries, i, entry) {
		const json_t *platform = json_object_get(entry, "platform");

		if (platform && offered.len < PLATFORM_LIST_MAX &&
		    !text_equal(text_of(platform, "os"), "unknown"))
			buffer_printf(&offered, "%s%.20s/%.20s", offered.len ? ", " : "",
				      text_of(platform, "os"), text_of(platform, "architecture"));
	}
	return error_set(err, 0,
			 "the index has no image for linux/%s (it offers: %s); use one that has",
			 arch, offered.len ? offered.data : "nothing");
}

/* image-index.md: of those that match, the first. */
static int choose_entry(const json_t *entries, const char *arch, struct descriptor *chosen,
			struct error *err)
{
	const json_t *entry, *best = NULL;
	enum fit best_fit = FIT_NONE;
	bool ambiguous = false;
	size_t i;

	json_array_foreach(entries, i, entry) {
		enum fit fit = rate_entry(entry, arch);

		if (fit > best_fit) {
			best = entry;
			best_fit = fit;
			ambiguous = false;
		} else if (best && fit == best_fit) {
			ambiguous |= are_different_tagged_images(best, entry);
		}
	}
	if (!best)
		return refuse_platforms(entries, arch, err);
	if (ambiguous)
		return error_set(err, 0, "the archive holds several images; save just one");
	return parse_descriptor(best, chosen, err);
}

int oci_set_layer_count(struct oci_image *image, size_t count, struct error *err)
{
	if (count == 0)
		return error_set(err, 0, "the image has no layers; use one that holds files");
	if (count > LAYERS_MAX)
		return error_set(err, 0, "the image has %zu layers, and the limit is %d; squash it",
				 count, LAYERS_MAX);
	image->layer_count = count;
	return 0;
}

static int read_manifest(struct oci_image *image, const json_t *manifest, struct error *err)
{
	const json_t *layers = json_object_get(manifest, "layers"), *layer;
	size_t i;

	if (oci_set_layer_count(image, json_array_size(layers), err) < 0)
		return -1;
	json_array_foreach(layers, i, layer) {
		if (strstr(text_of(layer, "mediaType"), "+encrypted"))
			return error_set(err, 0, "layer %zu is encrypted; decrypt the image first",
					 i + 1);
		if (parse_descriptor(layer, &image->layers[i], err) < 0)
			return error_prefix(err, "layer %zu", i + 1);
	}
	if (parse_descriptor(json_object_get(manifest, "config"), &image->config, err) < 0)
		return error_prefix(err, "config");
	return 0;
}

int oci_resolve(struct oci_image *image, const struct oci_store *store, const char *arch,
		struct error *err)
{
	for (unsigned depth = 0; depth <= INDEX_DEPTH_MAX; depth++) {
		autojson json_t *document =
			parse_document(&image->manifest_text, "index or manifest", err);

		if (!document)
			return -1;
		const json_t *entries = json_object_get(document, "manifests");

		if (oci_check_schema(document, err) < 0)
			return -1;
		/* Tools would disagree on what one digest stands for. */
		if (entries && json_object_get(document, "layers"))
			return error_set(err, 0,
					 "a document is both index and manifest; " REMEDY_DAMAGED);
		if (!entries) {
			if (read_manifest(image, document, err) < 0 ||
			    load_checked(store, &image->config, false, &image->config_text, err) <
				    0)
				return -1;
			return oci_read_config(image, arch, err);
		}
		if (choose_entry(entries, arch, &image->manifest, err) < 0 ||
		    load_checked(store, &image->manifest, true, &image->manifest_text, err) < 0)
			return -1;
	}
	return error_set(err, 0, "indexes nest over %d deep; save the image by itself",
			 INDEX_DEPTH_MAX);
}

json_t *oci_empty_settings(void)
{
	return json_pack("{s[] ss ss s[] s[]}", "env", "user", "", "workingDir", "", "entrypoint",
			 "cmd");
}

static bool is_like(const json_t *value, const json_t *empty)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!json_is_string(json_array_get(value, i)))
			return false;
	return json_typeof(value) == json_typeof(empty);
}

static int read_settings(struct oci_image *image, const json_t *config, struct error *err)
{
	static const struct {
		const char *theirs, *ours;
	} names[] = {
		{ "Env", "env" },
		{ "User", "user" },
		{ "WorkingDir", "workingDir" },
		{ "Entrypoint", "entrypoint" },
		{ "Cmd", "cmd" },
	};

	image->settings = oci_empty_settings();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		json_t *value = json_object_get(config, names[i].theirs);

		if (!value || json_is_null(value))
			continue;
		if (!is_like(value, json_object_get(image->settings, names[i].ours)))
			return error_set(err, 0,
					 "the config's %s has the wrong type; " REMEDY_DAMAGED,
					 names[i].theirs);
		json_object_set(image->settings, names[i].ours, value);
	}
	if (json_dumpb(image->settings, NULL, 0, JSON_COMPACT) > SETTINGS_BYTES_MAX)
		return error_set(err, 0,
				 "the config's environment and command have over %" PRIu64
				 " KiB; build the image with less",
				 SETTINGS_BYTES_MAX / KIB);
	return 0;
}

int oci_read_config(struct oci_image *image, const char *arch, struct error *err)
{
	autojson json_t *config = parse_document(&image->config_text, "config", err);

	if (!config)
		return -1;
	const char *os = text_of(config, "os"), *image_arch = text_of(config, "architecture");
	const json_t *diff_ids = json_object_get(json_object_get(config, "rootfs"), "diff_ids");

	if ((*os && !text_equal(os, "linux")) || (*image_arch && !text_equal(image_arch, arch)))
		return error_set(err, 0, "the image is for %.20s/%.20s; use one for linux/%s", os,
				 image_arch, arch);
	if (!json_is_array(diff_ids))
		return error_set(err, 0,
				 "the config describes no filesystem; " REMEDY_NOT_AN_IMAGE);
	if (json_array_size(diff_ids) != image->layer_count)
		return error_set(err, 0, "there are %zu layers but %zu diff IDs; " REMEDY_DAMAGED,
				 image->layer_count, json_array_size(diff_ids));
	for (size_t i = 0; i < image->layer_count; i++)
		if (!digest_parse(json_string_value(json_array_get(diff_ids, i)),
				  &image->diff_ids[i]))
			return error_set(err, 0, "diff ID %zu is not a digest; " REMEDY_DAMAGED,
					 i + 1);
	return read_settings(image, json_object_get(config, "config"), err);
}
