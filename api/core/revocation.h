/* Ends the calls in progress whose key or pass has been revoked or has expired. */
#pragma once

#include "api/core/call.h"

void revocation_watch(const struct call *call);
bool revocation_has_come(const struct call *call);
/* The chore. */
void revocation_cut_calls(struct core *core);
