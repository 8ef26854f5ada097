/* Root's part in setting up the data folder; api/model/paths.h has its layout. */
#pragma once

#include <stdbool.h>

#include "api/programs/helper/service.h"
#include "lib/base/error.h"

/* Makes it the working directory, with storage that can reflink if there is any way to have one. */
int data_folder_enter(const char *path, const struct unix_user *user, bool *reflinks,
		      struct error *err);
bool data_folder_has_storage_file(void);
/* Gives the pipe of HELPER_TRIM, or -1 with errno. */
int data_folder_trim(void);
/* Unmounts the storage, if we mounted one and nothing uses it. */
void data_folder_leave(void);
