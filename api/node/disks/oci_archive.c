#include "api/node/disks/oci_archive.h"

#include <openssl/evp.h>

#include "api/model/json_values.h"
#include "lib/base/fdio.h"

#define MEDIA_TYPE "application/vnd.oci.image."
#define PIECE_SIZE MIB
#define ALGORITHM "sha256:"

struct blob {
	char digest[sizeof(ALGORITHM) + 64];
	uint64_t size;
};

static struct blob blob_of(const uint8_t hash[32], uint64_t size)
{
	struct blob blob = { ALGORITHM, size };

	for (size_t i = 0; i < 32; i++)
		snprintf(blob.digest + strlen(ALGORITHM) + 2 * i, 3, "%02x", hash[i]);
	return blob;
}

static int hash_layer(int fd, uint64_t size, struct blob *blob, struct error *err)
{
	autofree char *piece = xcalloc(1, PIECE_SIZE);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	uint8_t hash[EVP_MAX_MD_SIZE];
	int result = 0;

	if (!context || !EVP_DigestInit(context, EVP_sha256()))
		abort();
	for (uint64_t at = 0, len; at < size && result == 0; at += len) {
		len = MIN(size - at, PIECE_SIZE);
		if (pread_full(fd, piece, len, OCI_ARCHIVE_LAYER_OFFSET + at) < 0)
			result = error_set(err, errno, "read the image's layer");
		EVP_DigestUpdate(context, piece, len);
	}
	EVP_DigestFinal(context, hash, NULL);
	EVP_MD_CTX_free(context);
	*blob = blob_of(hash, size);
	return result;
}

static void put_header(struct buffer *out, const char *name, const struct blob *blob)
{
	autofree char *path = xasprintf("blobs/sha256/%s", blob->digest + strlen(ALGORITHM));

	tar_put_header(out,
		       &(struct tar_entry){ TAR_FILE, name ?: path, .mode = 0644, blob->size });
}

/* Takes document over. With no name it is a blob. */
static struct blob put_document(struct buffer *out, const char *name, json_t *document)
{
	autobuffer struct buffer text = json_to_line(document);
	uint8_t hash[EVP_MAX_MD_SIZE];

	if (!EVP_Digest(text.data, text.len, hash, NULL, EVP_sha256(), NULL))
		abort();

	struct blob blob = blob_of(hash, text.len);

	put_header(out, name, &blob);
	buffer_append(out, text.data, text.len);
	tar_put_padding(out, text.len);
	return blob;
}

static json_t *describe(const char *type, struct blob blob)
{
	return json_pack("{ss+ ss sI}", "mediaType", MEDIA_TYPE, type, "digest", blob.digest,
			 "size", (json_int_t)blob.size);
}

/* Without a time in the history, buildah finds none of the steps that it has cached on top. */
static json_t *config_of(const json_t *settings, const struct blob *layer)
{
	return json_pack("{ss ss s{sO* sO* sO* sO* sO*} s{ss s[s]} s[{ss ss}]}", "architecture",
			 STRINGIFY(OCI_ARCH), "os", "linux", "config", "Env",
			 given(settings, "env"), "User", given(settings, "user"), "WorkingDir",
			 given(settings, "workingDir"), "Entrypoint", given(settings, "entrypoint"),
			 "Cmd", given(settings, "cmd"), "rootfs", "type", "layers", "diff_ids",
			 layer->digest, "history", "created_by", "Sandboxer", "created",
			 "1970-01-01T00:00:00Z");
}

int oci_archive_finish(int fd, uint64_t layer_size, const json_t *settings, struct error *err)
{
	uint64_t layer_end = OCI_ARCHIVE_LAYER_OFFSET + layer_size;
	autobuffer struct buffer head = { 0 }, tail = { 0 };
	struct blob layer;

	if (hash_layer(fd, layer_size, &layer, err) < 0)
		return -1;
	put_header(&head, NULL, &layer);
	tar_put_padding(&tail, layer_size);

	struct blob config = put_document(&tail, NULL, config_of(settings, &layer));
	json_t *manifest =
		describe("manifest.v1+json",
			 put_document(&tail, NULL,
				      json_pack("{si ss so s[o]}", "schemaVersion", 2, "mediaType",
						MEDIA_TYPE "manifest.v1+json", "config",
						describe("config.v1+json", config), "layers",
						describe("layer.v1.tar", layer))));

	json_object_set_new(manifest, "annotations",
			    json_pack("{ss}", "org.opencontainers.image.ref.name", "latest"));
	put_document(&tail, "index.json",
		     json_pack("{si s[o]}", "schemaVersion", 2, "manifests", manifest));
	put_document(&tail, "oci-layout", json_pack("{ss}", "imageLayoutVersion", "1.0.0"));
	tar_put_end(&tail);
	if (ftruncate(fd, layer_end) < 0 || pwrite_full(fd, head.data, head.len, 0) < 0 ||
	    pwrite_full(fd, tail.data, tail.len, layer_end) < 0)
		return error_set(err, errno, "write the image's archive");
	return 0;
}
