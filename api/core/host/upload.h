/* A call's body, on its way into a file in the storage that has no name. */
#pragma once

#include "api/core/call.h"

/* Takes the file over. */
typedef void upload_handler(struct call *call, int fd);

unsigned upload_count(int64_t account);
/* what is for errors, as in "a kernel". */
void upload_begin(struct call *call, const char *what, unsigned max_gib,
		  upload_handler *on_complete);
