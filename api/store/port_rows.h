/* What is stored of each hosted port. */
#pragma once

#include "api/auth/secret.h"
#include "api/model/helper_protocol.h"
#include "api/store/db.h"

#define PORT_LABEL_DIGITS 20
#define PORT_TOKEN_PREFIX KEY_PREFIX "port_"

struct port_row {
	char label[sizeof("65535-") + PORT_LABEL_DIGITS]; /* the first of its host name */
	char sandbox_id[MACHINE_ID_SIZE];
	int64_t account; /* the sandbox's */
	uint16_t port;
	char token[sizeof(PORT_TOKEN_PREFIX) + KEY_DIGITS];
	bool is_public, wakes;
	bool is_from_inside; /* the sandbox has hosted it by itself */
	uint64_t created_ns;
};

/* Inserts or replaces. */
int port_rows_put(sqlite3 *db, const struct port_row *row, struct error *err);
int port_rows_delete(sqlite3 *db, const char *label, struct error *err);
/* Those of sandboxes that are not being deleted. */
sqlite3_stmt *port_rows_all(sqlite3 *db, struct error *err);
/* As db_step. */
int port_rows_next(sqlite3_stmt *statement, struct port_row *row, struct error *err);
