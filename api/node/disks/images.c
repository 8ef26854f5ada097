#include <fcntl.h>

#include "api/node/disks/storage.h"
#include "api/node/parts.h"

static int pull(struct node *node, struct image_source *source, struct program_watch *watch,
		struct error *err)
{
	autofree char *request = json_dumps(source->pull, JSON_COMPACT);
	char *argv[] = { "sbx-image", "pull", source->plain_http ? "--plain-http" : NULL, NULL };

	if ((source->archive_fd = storage_open_scratch(err)) < 0)
		return -1;
	struct program_run run = {
		node->host->image_program_fd, argv, request, { -1, source->archive_fd, -1 }
	};
	autojson json_t *result = program_run(node, &run, watch, err);

	return result ? 0 : -1;
}

static json_t *unpack(struct node *node, int archive, int folder, struct program_watch *watch,
		      struct error *err)
{
	autoclose int disk = -1, scratch = -1;

	if ((disk = storage_open_file(folder, FILE_DISK, O_RDWR | O_CREAT | O_EXCL, err)) < 0 ||
	    (scratch = storage_open_scratch(err)) < 0)
		return NULL;
	struct program_run run = { node->host->image_program_fd,
				   (char *[]){ "sbx-image", "unpack", NULL },
				   "",
				   { archive, disk, scratch } };
	autojson json_t *details = program_run(node, &run, watch, err);

	json_object_set_new(details, "diskBytes", json_integer(file_size(disk)));
	return details && storage_sync_folder(folder, err) == 0 ? json_incref(details) : NULL;
}

json_t *image_make(struct node *node, const char *id, struct image_source *source,
		   struct program_watch *watch, struct error *err)
{
	autoclose int folder = storage_create_folder(PATH_IMAGES, id, err);
	json_t *details = NULL;

	if (folder >= 0 && (!source->pull || pull(node, source, watch, err) == 0))
		details = unpack(node, source->archive_fd, folder, watch, err);
	close_fd(&source->archive_fd);
	if (!details)
		storage_remove_folder(PATH_IMAGES, id);
	return details;
}
