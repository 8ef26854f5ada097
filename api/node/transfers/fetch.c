/* From the bucket to a folder, which gets its name only once it is whole and synced. */
#include <fcntl.h>

#include "api/model/seal.h"
#include "api/node/disks/storage.h"
#include "api/node/parts.h"
#include "api/node/transfers/chunks.h"
#include "api/node/transfers/transit.h"

#define DIGEST_DIGITS 64

struct fetch {
	struct transfer *transfer;
	const char *image_id;
	int folder;
	struct objects objects;
	json_t *awaited; /* for each of those: its file, its place and its chunk's name */
};

static int take_awaited(struct fetch *fetch, struct error *err)
{
	json_t *each;
	size_t i;

	if (storage_require_room(err) < 0 ||
	    objects_exchange(&fetch->objects, fetch->transfer->bucket, "GET", err) < 0)
		return -1;
	json_array_foreach(fetch->awaited, i, each) {
		autoclose int fd =
			storage_open_file(fetch->folder, text_field(each, "file"), O_WRONLY, err);
		autobuffer struct buffer bytes = { 0 };

		if (fd < 0 || objects_read(&fetch->objects, i, &bytes, err) < 0 ||
		    chunk_unpack(fd, text_field(each, "place"), text_field(each, "name"), &bytes,
				 err) < 0)
			return -1;
	}
	objects_clear(&fetch->objects);
	return json_array_clear(fetch->awaited);
}

static int ask_for(struct fetch *fetch, const char *file, const char *place, const char *name,
		   struct error *err)
{
	const char *object = given_text(fetch->transfer->objects, name);

	if (!object)
		return fault_set(err, FAULT_PASSING,
				 "what the bucket has of it has just changed; try again");
	json_array_append_new(fetch->awaited,
			      json_pack("{ss ss ss}", "file", file, "place", place, "name", name));
	if (objects_add(&fetch->objects, CHUNKS_FOLDER, object, NULL, err) < 0)
		return -1;
	return objects_are_many(&fetch->objects) ? take_awaited(fetch, err) : 0;
}

/* A file here that is likely to have much of it, or -1. */
static int open_similar(const struct fetch *fetch, const char *name)
{
	const struct kit *kit = &fetch->transfer->bucket->node->host->kit;
	autofree char *own =
		xasprintf("%s/%s/%s", fetch->transfer->parent, fetch->transfer->id, name);
	autofree char *image = xasprintf(PATH_IMAGES "/%s/" FILE_DISK, fetch->image_id);
	int fd = open(own, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (text_equal(name, FILE_MODULES))
		return fcntl(kit->modules_fd, F_DUPFD_CLOEXEC, 0);
	if (!text_equal(name, FILE_DISK) || !*fetch->image_id)
		return -1;
	return text_equal(fetch->image_id, BASE_IMAGE)
		       ? fcntl(kit->base_image_fd, F_DUPFD_CLOEXEC, 0)
		       : open(image, O_RDONLY | O_CLOEXEC);
}

static int begin_file(struct fetch *fetch, const json_t *file, struct error *err)
{
	const char *name = text_field(file, "name"), *place;
	autoclose int similar = open_similar(fetch, name);
	autoclose int fd = similar >= 0 ? storage_clone(similar, fetch->folder, name, err)
					: storage_open_file(fetch->folder, name,
							    O_RDWR | O_CREAT | O_EXCL, err);
	json_t *wanted = given(file, "chunks"), *chunk;

	if (fd >= 0 && ftruncate(fd, number_field(file, "size")) < 0)
		return error_set(err, errno, "size the file \"%s\" in the storage", name);

	autojson json_t *present = fd < 0 ? NULL : chunks_scan(fetch->transfer, fd, err);

	if (!present)
		return -1;
	json_object_foreach(present, place, chunk)
		if (!json_equal(chunk, given(wanted, place)) && chunk_erase(fd, place, err) < 0)
			return -1;
	json_object_foreach(wanted, place, chunk)
		if (!json_equal(chunk, given(present, place)) &&
		    ask_for(fetch, name, place, json_string_value(chunk), err) < 0)
			return -1;
	return 0;
}

/* Copies of one guest then map the same files, as on the node that they came from. */
static bool link_shared(const struct fetch *fetch, const json_t *file, bool offers)
{
	const char *name = text_field(file, "name");
	autofree char *text = json_dumps(file, JSON_COMPACT | JSON_SORT_KEYS);
	char digest[DIGEST_DIGITS + 1];

	seal_fingerprint(text, digest, DIGEST_DIGITS);

	autofree char *shared = xasprintf(PATH_TRANSIT "/%s", digest);

	return transit_may_link(name) &&
	       (offers ? linkat(fetch->folder, name, AT_FDCWD, shared, 0)
		       : linkat(AT_FDCWD, shared, fetch->folder, name, 0)) == 0;
}

static int fill(struct fetch *fetch, struct error *err)
{
	json_t *file;
	size_t i;

	json_array_foreach(fetch->transfer->files, i, file) {
		if (!text_is_name(text_field(file, "name"), NAME_SIZE, ".-") ||
		    *text_field(file, "name") == '.')
			return error_set(err, 0, "the database's list of its files is damaged");
		if (!link_shared(fetch, file, false) && begin_file(fetch, file, err) < 0)
			return -1;
	}
	if (take_awaited(fetch, err) < 0 || storage_sync_folder(fetch->folder, err) < 0)
		return -1;
	json_array_foreach(fetch->transfer->files, i, file)
		link_shared(fetch, file, true);
	return 0;
}

int transfer_fetch(struct transfer *transfer, const char *image_id, int64_t version,
		   struct error *err)
{
	autoclose int folder = transit_begin(transfer, err);
	autojson json_t *awaited = json_array();
	struct fetch fetch = { transfer, image_id, folder, .awaited = awaited };
	int result = folder < 0 ? -1 : fill(&fetch, err);

	objects_clear(&fetch.objects);
	if (result < 0)
		return -1;
	folder_set_version(PATH_TRANSIT, transfer->transit, version);

	autofree char *new = xasprintf(PATH_TRANSIT "/%s", transfer->transit);
	autoclose int parent = storage_open_folder(transfer->parent, ".", err);

	if (parent < 0)
		return -1;
	if ((renameat2(AT_FDCWD, new, parent, transfer->id, RENAME_EXCHANGE) < 0 &&
	     renameat(AT_FDCWD, new, parent, transfer->id) < 0) ||
	    fsync(parent) < 0)
		return error_set(err, errno, "put a folder in its place in the storage");
	return 0;
}
