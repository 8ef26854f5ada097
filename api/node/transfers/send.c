/* From a folder to the bucket. */
#include <fcntl.h>
#include <sys/file.h>

#include "api/model/paths.h"
#include "api/node/disks/storage.h"
#include "api/node/transfers/chunks.h"
#include "api/node/transfers/transit.h"
#include "lib/base/fdio.h"

static void add_name(void *names, const char *name)
{
	if (!text_after(name, FILE_MAPPED ".") && !text_after(name, FILE_VERSION) &&
	    !strstr(name, STORAGE_UNFINISHED))
		json_array_append_new(names, json_string(name));
}

/* Gives the copy. A volume's disk is locked while a guest writes it. */
static int copy_aside(int from, int to, const char *name, struct error *err)
{
	autoclose int source = storage_open_file(from, name, O_RDONLY, err);

	if (source >= 0 && flock(source, LOCK_SH | LOCK_NB) < 0)
		return error_set(err, errno, "lock the file \"%s\"", name);
	if (source >= 0 && transit_may_link(name))
		return storage_link(from, name, to, name, err) ?: take_fd(&source);
	return source < 0 ? -1 : storage_clone(source, to, name, err);
}

int transfer_scan(struct transfer *transfer, struct error *err)
{
	autofree char *path = xasprintf("%s/%s", transfer->parent, transfer->id);
	autoclose int from = storage_open_folder(transfer->parent, transfer->id, err);
	autoclose int to = from < 0 ? -1 : transit_begin(transfer, err);
	autojson json_t *names = json_array();

	if (to < 0)
		return -1;
	storage_list(path, add_name, names);
	if (!json_array_size(names))
		return error_set(err, 0, "%s has no files that can be read", path);
	transfer->files = json_array();
	for_each_text(name, names) {
		autoclose int fd = copy_aside(from, to, name, err);
		json_t *chunks = fd < 0 ? NULL : chunks_scan(transfer, fd, err);

		if (!chunks)
			return -1;
		json_array_append_new(transfer->files,
				      json_pack("{ss sI so}", "name", name, "size",
						(json_int_t)file_size(fd), "chunks", chunks));
	}
	return 0;
}

static int send_batch(struct transfer *transfer, transfer_check *check, struct objects *objects,
		      struct error *err)
{
	int result = check(transfer, err);

	if (result > 0 && objects_exchange(objects, transfer->bucket, "PUT", err) < 0)
		return -1;
	objects_clear(objects);
	return result;
}

static int send_chunks(struct transfer *transfer, transfer_check *check, int fd, json_t *chunks,
		       struct objects *objects, struct error *err)
{
	const char *place;
	json_t *chunk;

	json_object_foreach(chunks, place, chunk) {
		const char *name = json_string_value(chunk),
			   *object = given_text(transfer->objects, name);
		autobuffer struct buffer bytes = { 0 };

		if (!object)
			continue;
		if (chunk_pack(fd, place, name, &bytes, err) < 0 ||
		    objects_add(objects, CHUNKS_FOLDER, object, &bytes, err) < 0)
			return -1;
		json_object_del(transfer->objects, name);

		int result =
			objects_are_many(objects) ? send_batch(transfer, check, objects, err) : 1;

		if (result <= 0)
			return result;
	}
	return 1;
}

int transfer_send(struct transfer *transfer, transfer_check *check, struct error *err)
{
	autoclose int folder = storage_open_folder(PATH_TRANSIT, transfer->transit, err);
	autoobjects struct objects objects = { 0 };
	json_t *file;
	size_t i;

	json_array_foreach(transfer->files, i, file) {
		autoclose int fd = folder < 0 ? -1
					      : storage_open_file(folder, text_field(file, "name"),
								  O_RDONLY, err);
		int result = fd < 0 ? -1
				    : send_chunks(transfer, check, fd, given(file, "chunks"),
						  &objects, err);

		if (result <= 0)
			return result;
	}
	return send_batch(transfer, check, &objects, err);
}
