/* The archives that a client sends ahead of a build. They are known by the client's hashes. */
#pragma once

#include "api/front/e2b/request.h"

/* By the token in its URL. */
bool uploads_admit(struct request *request);
/* A new descriptor for the caller's archive, or -1. */
int uploads_open(const struct request *request, const char *hash);
void uploads_drop(int64_t account);
