/* The daemon's side of the helper's socket. Any thread may call. */
#pragma once

#include "api/node/parts.h"

/* These give a pidfd. No such monitor is ESRCH. */
int helper_start(struct helper *helper, const char *id, uint32_t cpus, uint32_t memory_mib,
		 int listen_fd, int log_fd, struct error *err);
int helper_find(struct helper *helper, const char *id, struct error *err);
int helper_kill(struct helper *helper, const char *id, struct error *err);

int helper_reap(struct helper *helper, const char *id, int *wait_status, struct error *err);
/* Gives a file in memory. */
int helper_read_certificate(struct helper *helper, struct error *err);
int helper_resize(struct helper *helper, const char *id, uint32_t cpus, uint32_t memory_mib,
		  struct error *err);
/* Gives the pipe of HELPER_TRIM. */
int helper_trim(struct helper *helper, struct error *err);
