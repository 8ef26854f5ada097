#include "api/node/transfers/objects.h"

#include <sys/mman.h>

#include "lib/base/fdio.h"

int objects_add(struct objects *objects, const char *folder, const char *name,
		const struct buffer *bytes, struct error *err)
{
	if (!objects->list) {
		int fd = memfd_create("objects", MFD_CLOEXEC);

		objects->list = json_array();
		optional_set(&objects->slots, fd);
		if (fd < 0 || ftruncate(fd, BUCKET_OBJECTS_MAX * BUCKET_SLOT_SIZE) < 0)
			return error_set(err, errno, "make room for objects");
	}
	if (bytes && pwrite_full(optional_get(&objects->slots), bytes->data, bytes->len,
				 json_array_size(objects->list) * BUCKET_SLOT_SIZE) < 0)
		return error_set(err, errno, "make room for objects");
	return json_array_append_new(objects->list,
				     json_pack("{ss+ sI}", "name", folder, name, "size",
					       (json_int_t)(bytes ? bytes->len : 0)));
}

int objects_exchange(struct objects *objects, const struct bucket *bucket, const char *method,
		     struct error *err)
{
	if (!objects->list)
		return 0;

	autojson json_t *request = json_pack("{so ss sO}", "url", json_from_text(bucket->url),
					     "method", method, "objects", objects->list);
	autofree char *input = json_dumps(request, JSON_COMPACT);
	struct program_run run = { bucket->program_fd,
				   (char *[]){ "sbx-bucket", NULL },
				   input,
				   { optional_get(&objects->slots), -1, -1 } };
	struct program_watch watch = { 0 };
	autojson json_t *result = program_run(bucket->node, &run, &watch, err);
	json_t *object;
	size_t i;

	free(watch.progress);
	if (!result) {
		error_prefix(err, "%s the bucket",
			     text_equal(method, "GET") ? "read from" : "write to");
		err->code = FAULT_PASSING;
		return -1;
	}
	json_array_foreach(objects->list, i, object)
		json_object_set(object, "size", json_array_get(given(result, "sizes"), i));
	return 0;
}

int objects_read(const struct objects *objects, size_t index, struct buffer *bytes,
		 struct error *err)
{
	size_t size = MIN((size_t)number_field(json_array_get(objects->list, index), "size"),
			  BUCKET_SLOT_SIZE);

	if (pread_full(optional_get(&objects->slots), buffer_reserve(bytes, size), size,
		       index * BUCKET_SLOT_SIZE) < 0)
		return error_set(err, errno, "read an object");
	buffer_commit(bytes, size);
	return 0;
}

void objects_clear(struct objects *objects)
{
	json_decrefp(&objects->list);
	close_fd(&(int){ optional_take(&objects->slots) });
}

int bucket_put(const struct bucket *bucket, const char *name, const struct buffer *bytes,
	       struct error *err)
{
	autoobjects struct objects objects = { 0 };

	return objects_add(&objects, "", name, bytes, err)
		       ?: objects_exchange(&objects, bucket, "PUT", err);
}

int bucket_get(const struct bucket *bucket, const char *name, struct buffer *bytes,
	       struct error *err)
{
	autoobjects struct objects objects = { 0 };

	return objects_add(&objects, "", name, NULL, err) ?: objects_exchange(&objects, bucket, "GET", err) ?: objects_read(&objects, 0, bytes, err);
}

int bucket_delete_chunks(const struct bucket *bucket, const json_t *names, struct error *err)
{
	autoobjects struct objects objects = { 0 };

	for_each_text(name, names) {
		if (objects_add(&objects, CHUNKS_FOLDER, name, NULL, err) < 0 ||
		    (objects_are_many(&objects) &&
		     objects_exchange(&objects, bucket, "DELETE", err) < 0))
			return -1;
		if (objects_are_many(&objects))
			objects_clear(&objects);
	}
	return objects_exchange(&objects, bucket, "DELETE", err);
}
