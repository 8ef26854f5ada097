#include "api/model/paths.h"
#include "api/node/disks/storage.h"
#include "api/node/node.h"

bool kernel_exists(const char *name)
{
	autofree char *path = xasprintf(PATH_KERNELS "/%s", name);

	return access(path, F_OK) == 0;
}

static void add_kernel(void *list, const char *name)
{
	if (!strstr(name, STORAGE_UNFINISHED))
		json_array_append_new(list, json_pack("{ss}", "name", name));
}

json_t *kernels_list(void)
{
	json_t *list = json_array();

	storage_list(PATH_KERNELS, add_kernel, list);
	return list;
}

int kernel_put(const char *name, int fd, struct error *err)
{
	autoclose int folder = storage_open_folder(PATH_KERNELS, ".", err);

	return folder < 0 ? -1 : storage_publish(fd, folder, name, err);
}

int kernel_remove(const char *name, struct error *err)
{
	autofree char *path = xasprintf(PATH_KERNELS "/%s", name);

	if (unlink(path) == 0)
		return 0;
	if (errno == ENOENT)
		return fault_set(err, FAULT_NOT_FOUND, "there is no kernel %s", name);
	return error_set(err, errno, "remove the kernel %s", name);
}
