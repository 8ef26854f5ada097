/* One request that has been let in to a hosted port, and its answer. */
#pragma once

#include "api/gateway/sites.h"
#include "api/http/server.h"

struct visit;

void visit_begin(struct site *site, struct exchange *exchange);
/* Answers with this if no answer has begun, and otherwise breaks off. */
void visit_fail(struct visit *visit, unsigned status, const char *why);
/* An answer of the proxy's own, as plain text. */
void visit_refuse(struct exchange *exchange, unsigned status, const char *why);
