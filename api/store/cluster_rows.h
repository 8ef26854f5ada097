/* A cluster's database as a whole. These block, and come before the daemon runs. */
#pragma once

#include "api/model/helper_protocol.h"
#include "api/store/store.h"

struct cluster_row {
	char id[MACHINE_ID_SIZE];
	char founder[MACHINE_ID_SIZE]; /* the node whose state folder it began with */
	char key_half[64];	       /* in base64. The bucket has the other */
	char *sealed_files;	       /* the certificate authorities */
};

/* Gives 0 for an empty database. It brings any other up to date, and refuses one that is too new.
 */
int cluster_rows_get(struct store *shared, struct cluster_row *row, struct error *err);
/* Makes the tables, with all that the machine's own database has. Gives 0 if another came first. */
int cluster_rows_found(struct store *shared, const struct cluster_row *row, struct store *own,
		       struct error *err);
int cluster_rows_set_files(struct store *shared, const char *sealed_files, struct error *err);

/* Whether anybody has stored something in the machine's own database. */
int64_t store_is_in_use(struct store *own, struct error *err);
/* Empties that one for good. */
int store_retire(struct error *err);
/* For an unused one whose key is about to be replaced, so that it opens with either. */
int store_empty(struct error *err);
