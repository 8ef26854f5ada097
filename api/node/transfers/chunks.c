#include "api/node/transfers/chunks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <zstd.h>

#include "api/model/seal.h"
#include "api/node/parts.h"

#define PAGE (4 * KIB)
#define ZSTD_LEVEL 1

static bool is_zero(const char *data, size_t len)
{
	return !*data && memcmp(data, data + 1, len - 1) == 0;
}

static uint64_t offset_of(const char *place)
{
	return strtoull(place, NULL, 10) * BUCKET_CHUNK_SIZE;
}

static int read_chunk(int fd, uint64_t offset, char *data, struct error *err)
{
	int64_t size = file_size(fd);
	size_t len = MIN((uint64_t)size - offset, BUCKET_CHUNK_SIZE);

	memset(data + len, 0, BUCKET_CHUNK_SIZE - len);
	return size < 0 || pread_full(fd, data, len, offset) < 0
		       ? error_set(err, errno, "read a file in the storage")
		       : 0;
}

/* A key for each account, so that none can tell what another has stored. */
static json_t *name_of(int64_t account, const char *data)
{
	autofree char *purpose = xasprintf("names of chunks %" PRId64, account);
	uint8_t key[SEAL_KEY_SIZE], hash[SEAL_KEY_SIZE];
	autobuffer struct buffer name = { 0 };

	seal_derive_key(purpose, key);
	if (!HMAC(EVP_sha256(), key, sizeof(key), (const uint8_t *)data, BUCKET_CHUNK_SIZE, hash,
		  NULL))
		abort(); /* only for want of memory */
	for (size_t i = 0; i < sizeof(hash); i++)
		buffer_printf(&name, "%02x", hash[i]);
	return json_string(name.data);
}

json_t *chunks_scan(const struct transfer *transfer, int fd, struct error *err)
{
	autofree char *data = xcalloc(1, BUCKET_CHUNK_SIZE);
	autojson json_t *chunks = json_object();

	for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += BUCKET_CHUNK_SIZE) {
		autofree char *place = xasprintf("%" PRIu64, at / BUCKET_CHUNK_SIZE);

		at = ALIGN_DOWN(at, BUCKET_CHUNK_SIZE);
		if (transfer->bucket->node->is_stopping) {
			fault_set(err, FAULT_UNAVAILABLE, "the daemon is stopping");
			return NULL;
		}
		if (read_chunk(fd, at, data, err) < 0)
			return NULL;
		if (!is_zero(data, BUCKET_CHUNK_SIZE))
			json_object_set_new(chunks, place, name_of(transfer->account, data));
	}
	if (errno == ENXIO)
		return json_incref(chunks);
	error_set(err, errno, "read a file in the storage");
	return NULL;
}

/* A key for each chunk, so that no object passes for another. */
static void key_of(const char *name, uint8_t key[SEAL_KEY_SIZE])
{
	autofree char *purpose = xasprintf("chunk %s", name);

	seal_derive_key(purpose, key);
}

int chunk_pack(int fd, const char *place, const char *name, struct buffer *object,
	       struct error *err)
{
	autofree char *data = xcalloc(1, BUCKET_CHUNK_SIZE), *packed = xcalloc(1, BUCKET_SLOT_SIZE);
	uint8_t key[SEAL_KEY_SIZE];

	if (read_chunk(fd, offset_of(place), data, err) < 0)
		return -1;

	size_t len = ZSTD_compress(packed, BUCKET_SLOT_SIZE, data, BUCKET_CHUNK_SIZE, ZSTD_LEVEL);

	if (ZSTD_isError(len))
		return error_set(err, ENOMEM, "compress a chunk");
	key_of(name, key);
	seal_under(key, packed, len, object);
	return 0;
}

/* Pages of zeroes stay holes. */
static int write_data(int fd, const char *data, uint64_t offset)
{
	size_t len = MIN(file_size(fd) - offset, BUCKET_CHUNK_SIZE);

	for (size_t at = 0, end; at < len; at = end + PAGE) {
		for (end = at; end < len && !is_zero(data + end, PAGE);)
			end += PAGE;
		if (pwrite_full(fd, data + at, MIN(end, len) - at, offset + at) < 0)
			return -1;
	}
	return 0;
}

int chunk_unpack(int fd, const char *place, const char *name, const struct buffer *object,
		 struct error *err)
{
	autofree char *data = xcalloc(1, BUCKET_CHUNK_SIZE);
	autobuffer struct buffer packed = { 0 };
	uint8_t key[SEAL_KEY_SIZE];

	key_of(name, key);
	if (!unseal_under(key, object->data, object->len, &packed) ||
	    ZSTD_decompress(data, BUCKET_CHUNK_SIZE, packed.data, packed.len) != BUCKET_CHUNK_SIZE)
		return fault_set(err, FAULT_PASSING,
				 "the bucket has returned wrong bytes for " CHUNKS_FOLDER
				 "%s; have its operator check it",
				 name);
	return write_data(fd, data, offset_of(place)) < 0
		       ? error_set(err, errno, "write a file in the storage")
		       : 0;
}

int chunk_erase(int fd, const char *place, struct error *err)
{
	if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(place),
		      BUCKET_CHUNK_SIZE) < 0)
		return error_set(err, errno, "clear part of a file in the storage");
	return 0;
}
