/* All that an account keeps here as a secret, and that a share must therefore not give away. */
#pragma once

#include "api/sandbox/spec.h"
#include "api/secrets/telltales.h"
#include "api/store/db.h"

/*
 * Reads it, still sealed, which takes the loop little time. known is the caller's list of
 * environments: a refusal names nothing of the others.
 */
json_t *account_secrets_read(sqlite3 *db, int64_t account, const char *known, struct error *err);
/* For a job. spec is the snapshot's, which may have values that have changed since. */
int account_secrets_to_telltales(json_t *sealed, const struct sandbox_spec *spec,
				 struct telltales *telltales, struct error *err);
