#include "api/programs/image/pull/pull.h"

#include <archive.h>
#include <archive_entry.h>

#include "api/programs/image/formats/oci.h"
#include "api/programs/image/pull/registry.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define REFERENCE_BYTES_MAX 1024
#define CREDENTIAL_BYTES_MAX (16 * KIB)
#define LAYOUT_MARKER "{\"imageLayoutVersion\":\"1.0.0\"}"
#define WRITE_SIZE (256 * KIB)

struct layer_download {
	struct archive *layout;
	const struct descriptor *wanted;
	struct hasher *hasher;
	struct report *report;
	uint64_t received;
};

static int fail_write(struct archive *layout, struct error *err)
{
	error_set(err, MAX(archive_errno(layout), 0), "write the result");
	return error_remedy(err, REMEDY_SPACE);
}

static int begin_member(struct archive *layout, const char *path, uint64_t size, struct error *err)
{
	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_pathname(entry, path);
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, size);

	int status = archive_write_header(layout, entry);

	archive_entry_free(entry);
	return status == ARCHIVE_OK ? 0 : fail_write(layout, err);
}

static int add_content(struct archive *layout, const void *data, size_t len, struct error *err)
{
	return archive_write_data(layout, data, len) == (ssize_t)len ? 0 : fail_write(layout, err);
}

static int add_text(struct archive *layout, const char *path, const char *text, struct error *err)
{
	if (begin_member(layout, path, strlen(text), err) < 0)
		return -1;
	return add_content(layout, text, strlen(text), err);
}

static int add_json_blob(struct archive *layout, const struct descriptor *blob,
			 const struct buffer *text, struct error *err)
{
	autofree char *path = digest_blob_path(&blob->digest);

	return add_text(layout, path, buffer_text(text), err);
}

static int add_index(struct archive *layout, const struct oci_image *image, struct error *err)
{
	autojson json_t *manifest = json_loads(buffer_text(&image->manifest_text), 0, NULL);
	const char *type = json_string_value(json_object_get(manifest, "mediaType"));
	bool is_dockers = type && text_equal(type, DOCKER_MANIFEST_TYPE);
	autojson json_t *index = json_pack(
		"{si ss s[{ss ss sI}]}", "schemaVersion", 2, "mediaType", OCI_INDEX_TYPE,
		"manifests", "mediaType", is_dockers ? DOCKER_MANIFEST_TYPE : OCI_MANIFEST_TYPE,
		"digest", image->manifest.digest.text, "size", (json_int_t)image->manifest.size);
	autofree char *text = json_dumps(index, JSON_COMPACT);

	return add_text(layout, "index.json", text, err);
}

static int receive_layer(void *context, const void *data, size_t len, struct error *err)
{
	struct layer_download *layer = context;

	if (len > layer->wanted->size - layer->received)
		return error_set(err, 0,
				 "the size is more than the manifest says; " REMEDY_DAMAGED);
	layer->received += len;
	hasher_add(layer->hasher, data, len);
	report_progress(layer->report, layer->received, layer->wanted->size);
	return add_content(layer->layout, data, len, err);
}

static int add_layer(struct archive *layout, struct registry *registry,
		     const struct descriptor *wanted, struct report *report, struct error *err)
{
	autofree char *path = digest_blob_path(&wanted->digest);
	autohasher struct hasher hasher = hasher_begin(&wanted->digest);
	struct layer_download layer = { layout, wanted, &hasher, report, 0 };
	struct sink sink = { .write = receive_layer, .context = &layer };

	if (begin_member(layout, path, wanted->size, err) < 0 ||
	    registry_get(registry, false, wanted->digest.text, &sink, NULL, err) < 0 ||
	    oci_check_size(layer.received, wanted, err) < 0)
		return -1;

	struct digest actual = hasher_finish(&hasher);

	return digest_check(&actual, &wanted->digest, err);
}

static bool repeats_earlier_layer(const struct oci_image *image, size_t layer)
{
	for (size_t i = 0; i < layer; i++)
		if (text_equal(image->layers[i].digest.text, image->layers[layer].digest.text) &&
		    image->layers[i].size == image->layers[layer].size)
			return true;
	return false;
}

static int fill_layout(struct archive *layout, struct registry *registry,
		       const struct oci_image *image, struct report *report, struct error *err)
{
	if (add_text(layout, "oci-layout", LAYOUT_MARKER, err) < 0 ||
	    add_index(layout, image, err) < 0 ||
	    add_json_blob(layout, &image->manifest, &image->manifest_text, err) < 0 ||
	    add_json_blob(layout, &image->config, &image->config_text, err) < 0)
		return -1;
	for (size_t i = 0; i < image->layer_count; i++) {
		report_step(report, "downloading layer %zu of %zu", i + 1, image->layer_count);
		if (!repeats_earlier_layer(image, i) &&
		    add_layer(layout, registry, &image->layers[i], report, err) < 0)
			return error_prefix(err, "layer %zu", i + 1);
	}
	return archive_write_close(layout) == ARCHIVE_OK ? 0 : fail_write(layout, err);
}

static la_ssize_t write_result(struct archive *layout, void *fd, const void *data, size_t len)
{
	if (*(int *)fd < 0)
		return -1;
	if (write_full(*(int *)fd, data, len) == 0)
		return len;
	archive_set_error(layout, errno, "write");
	return -1;
}

static int write_layout(int fd, struct registry *registry, const struct oci_image *image,
			struct report *report, struct error *err)
{
	struct archive *layout = archive_write_new();
	int status;

	archive_write_set_format_pax_restricted(layout);
	archive_write_set_bytes_per_block(layout, WRITE_SIZE);
	archive_write_set_bytes_in_last_block(layout, 1);
	if (archive_write_open(layout, &fd, NULL, write_result, NULL) == ARCHIVE_OK)
		status = fill_layout(layout, registry, image, report, err);
	else
		status = fail_write(layout, err);
	/* Freeing would pad a layer that failed to the size that it claimed. */
	fd = -1;
	archive_write_free(layout);
	return status;
}

static int load_blob(void *registry, const struct descriptor *wanted, bool is_manifest,
		     struct buffer *out, struct error *err)
{
	struct sink sink = json_sink(out);

	return registry_get(registry, is_manifest, wanted->digest.text, &sink, NULL, err);
}

/* A tag has no digest to check against but the one that the registry states. */
static int load_named_manifest(struct registry *registry, struct oci_image *image,
			       struct error *err)
{
	const struct reference *reference = registry->reference;
	bool by_digest = *reference->digest.text;
	struct sink sink = json_sink(&image->manifest_text);
	struct digest stated;

	if (registry_get(registry, true, by_digest ? reference->digest.text : reference->tag, &sink,
			 &stated, err) < 0)
		return -1;
	const struct digest *expected = by_digest      ? &reference->digest
					: *stated.text ? &stated
						       : NULL;

	image->manifest.size = image->manifest_text.len;
	image->manifest.digest =
		digest_of(buffer_text(&image->manifest_text), image->manifest.size, expected);
	if (!expected || digest_check(&image->manifest.digest, expected, err) == 0)
		return 0;

	/* Schema 1 has digests of another kind, and a better remedy. */
	autojson json_t *manifest = json_loads(buffer_text(&image->manifest_text), 0, NULL);

	if (json_object_get(manifest, "fsLayers"))
		oci_check_schema(manifest, err);
	return error_prefix(err, "manifest");
}

static int check_total_size(const struct oci_image *image, uint64_t bytes_left, struct error *err)
{
	for (size_t i = 0; i < image->layer_count; bytes_left -= image->layers[i++].size)
		if (image->layers[i].size > bytes_left)
			return error_set(err, 0,
					 "the layers are over the size limit; " REMEDY_BYTES);
	return 0;
}

json_t *pull(json_t *request, int result_fd, const struct options *options, struct report *report,
	     struct error *err)
{
	struct fields f = fields_begin(request, err);
	const char *name = fields_string(&f, "reference", REFERENCE_BYTES_MAX);
	const char *username = fields_string(&f, "username", CREDENTIAL_BYTES_MAX);
	const char *password = fields_string(&f, "password", CREDENTIAL_BYTES_MAX);
	const json_t *rules = fields_object(&f, "rules");
	bool by_operator = fields_bool(&f, "byOperator", !rules);
	struct reference reference;

	fields_require(&f, "reference");
	if (password && *password && !(username && *username))
		fields_fail(&f, "password", "needs a username");
	if (fields_finish(&f) < 0) {
		error_remedy(err, "correct the request");
		return NULL;
	}
	if (reference_parse(name, &reference, err) < 0)
		return NULL;

	autofree char *full_name = reference_format(&reference);
	autoregistry struct registry registry =
		registry_new(&reference, username, password, options->plain_http);
	autoimage struct oci_image *image = oci_image_new();

	registry.reach = (struct reach){ .rules = rules, .is_operators = by_operator };
	registry.patience.report = report;
	report_step(report, "reading the manifest");
	report_progress(report, 0, 1);

	int status = load_named_manifest(&registry, image, err);
	struct digest named = image->manifest.digest;

	if (status < 0 ||
	    oci_resolve(image, &(struct oci_store){ load_blob, &registry }, options->arch, err) <
		    0 ||
	    check_total_size(image, options->max_bytes, err) < 0 ||
	    write_layout(result_fd, &registry, image, report, err) < 0) {
		error_prefix(err, "pull %s", full_name);
		return NULL;
	}
	return json_pack("{ss ss ss sI}", "reference", full_name, "manifestDigest", named.text,
			 "digest", image->config.digest.text, "bytes",
			 (json_int_t)file_size(result_fd));
}
