/* A request's body, on its way into a file in the pool that has no name. */
#pragma once

#include "api/routes/router.h"

/* Takes the file over. request has no body and no query. */
typedef void upload_handler(struct request *request, int fd);

unsigned upload_count(int64_t account);
/* what is for errors, as in "a kernel". */
void upload_begin(const struct request *request, const char *what, unsigned max_gib,
		  upload_handler *on_complete);
