/* The unprivileged daemon. It makes the parts, and hands each what it needs. */
#pragma once

#include "api/model/seal.h"
#include "api/model/secret.h"
#include "api/model/settings.h"
#include "api/programs/helper/service.h"
#include "api/programs/helper/tls_files.h"

/* What root has acquired for it. Its working directory is the data folder. */
struct daemon_setup {
	struct settings settings;
	struct host host;
	int listen_fd, proxy_fd;
	int api_https_fd, peer_fd; /* or -1 */
	char node_id[MACHINE_ID_SIZE],
		cluster_id[MACHINE_ID_SIZE]; /* empty on a machine that stands alone */
	uint8_t owner_key_hash[SECRET_HASH_SIZE];
	uint8_t seal_key[SEAL_KEY_SIZE];
	struct unix_user user;	    /* that the daemon runs as */
	struct tls_files tls_files; /* the operator's, or the local CA's */
};

int daemon_run(const struct daemon_setup *setup, int helper_fd, int net_fd, struct error *err);
