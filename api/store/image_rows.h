/* What is stored of each imported image. A row is added only once its disk is complete. */
#pragma once

#include "api/sandbox/spec.h"
#include "api/store/db.h"

struct image_row {
	char id[MACHINE_ID_SIZE];
	int64_t account;
	char name[IMAGE_NAME_MAX + 1];
	json_t *details; /* the result of "sbx-image unpack"; the row holds a reference */
	uint64_t created_ns;
};

void image_row_free(struct image_row *row);

uint64_t image_row_disk_mib(const struct image_row *row);

#define autoimage __attribute__((cleanup(image_row_free)))

/* Takes the place of one of the same name. */
int image_rows_put(sqlite3 *db, const struct image_row *row, struct error *err);
int image_rows_delete(sqlite3 *db, const char *id, struct error *err);
/* As db_step. */
int image_rows_find(sqlite3 *db, int64_t account, const char *name, struct image_row *row,
		    struct error *err);
/* Its first column is the cursor. */
sqlite3_stmt *image_rows_after(sqlite3 *db, int64_t account, int64_t cursor, struct error *err);
void image_rows_read(sqlite3_stmt *statement, struct image_row *row);
