/* All that an account keeps here as a secret, and that a share must therefore not give away. */
#pragma once

#include "api/model/objects/spec.h"
#include "api/model/secrets/telltales.h"

/* For a job. sealed is from environment_rows_sealed, and an environment with no name there stays
 * unnamed. spec is the snapshot's, which may have values that have changed since. */
int account_secrets_to_telltales(json_t *sealed, const struct sandbox_spec *spec,
				 struct telltales *telltales, struct error *err);
