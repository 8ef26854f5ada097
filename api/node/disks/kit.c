#include "api/node/disks/kit.h"

#include <pthread.h>

#include "api/model/paths.h"
#include "api/node/disks/storage.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

int kit_link_modules(const struct kit *kit, int folder, struct error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	autoclose int copies = storage_open_folder(PATH_KIT, ".", err);

	if (copies < 0)
		return -1;
	pthread_mutex_lock(&lock);

	int result = faccessat(copies, kit->id, F_OK, 0) == 0
			     ? 0
			     : storage_publish(kit->modules_fd, copies, kit->id, err);

	pthread_mutex_unlock(&lock);
	return result ?: storage_link(copies, kit->id, folder, FILE_MODULES, err);
}

static void remove_if_outdated(void *id, const char *name)
{
	autofree char *path = xasprintf(PATH_KIT "/%s", name);

	if (!text_equal(name, id))
		unlink(path);
}

void kit_remove_outdated(const struct kit *kit)
{
	storage_list(PATH_KIT, remove_if_outdated, kit->id);
}
