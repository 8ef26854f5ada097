/* Looking up what a call names, as far as its caller may see. Each answers if it gives false. */
#pragma once

#include "api/core/call.h"

/* found is as the store gives it. */
bool call_found(struct call *call, int found, const char *kind, const char *name,
		const struct error *err);

bool find_sandbox_named(struct call *call, const char *id_or_name, struct sandbox_row *row);
/* The input's "sandbox". A lasting one is any but that of a run. */
bool find_sandbox(struct call *call, struct sandbox_row *row);
bool find_lasting_sandbox(struct call *call, struct sandbox_row *row);
bool find_snapshot(struct call *call, const char *id_or_name, struct snapshot_row *row);
bool find_volume(struct call *call, const char *id_or_name, struct volume_row *row);
bool find_environment(struct call *call, const char *id_or_name, struct environment_row *row);
/* The input's "account", for an operator; with none the caller's own. */
bool find_account(struct call *call, struct account_row *row);
/* What an operator does to an account is in that account's log too. */
void audit_set_account(struct call *call, const struct account_row *row);
