#include "api/sandbox/kit.h"

#include <fcntl.h>
#include <pthread.h>

#include "api/model/paths.h"
#include "api/store/pool.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/home/home.h"

int kit_open(struct kit *kit, struct error *err)
{
	autofree char *path = path_beside_program("../kit");
	autoclose int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0 && (kit->id = read_line_at(folder, "id")) &&
	    (kit->kernel_version = read_line_at(folder, "kernel-version")) &&
	    (kit->kernel_fd = openat(folder, "vmlinuz", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->initramfs_fd = openat(folder, "initramfs", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->modules_fd = openat(folder, "modules.ext4", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->base_image_fd = openat(folder, "base.ext4", O_RDONLY | O_CLOEXEC)) >= 0) {
		kit->base_image_bytes = file_size(kit->base_image_fd);
		return 0;
	}
	error_set(err, errno, "open the guest kit in %s", path);
	return error_remedy(err, "run make, or install Sandboxer again");
}

int kit_link_modules(const struct kit *kit, int folder, struct error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	autoclose int copies = pool_open_folder(PATH_KIT, ".", err);

	if (copies < 0)
		return -1;
	pthread_mutex_lock(&lock);

	int result = faccessat(copies, kit->id, F_OK, 0) == 0
			     ? 0
			     : pool_publish(kit->modules_fd, copies, kit->id, err);

	pthread_mutex_unlock(&lock);
	return result ?: pool_link(copies, kit->id, folder, FILE_MODULES, err);
}

static void remove_if_outdated(void *id, const char *name)
{
	autofree char *path = xasprintf(PATH_KIT "/%s", name);

	if (!text_equal(name, id))
		unlink(path);
}

void kit_remove_outdated(const struct kit *kit)
{
	pool_list(PATH_KIT, remove_if_outdated, kit->id);
}
