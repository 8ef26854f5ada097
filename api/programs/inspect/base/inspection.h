/* One run of sbx-inspect. */
#pragma once

#include "api/model/report.h"
#include "lib/base/fields.h"

struct inspection {
	json_t *input; /* the operation's, which the daemon has checked against its schema */
	/*
	 * "rules", as lib/net/destination.h takes them. "ownHosts" has the names of the caller's
	 * hosted ports, each with its token or null. "proxy" is where those are served, and
	 * "httpsPort" their port.
	 */
	json_t *node;
	json_t *report;
	uint64_t deadline_ns;
};

/* Each concludes the report, or fails for an input that it cannot use. */
typedef int inspector(struct inspection *inspection, struct error *err);

inspector inspect_jwt, inspect_jwt_signature;
inspector inspect_dns, inspect_spf, inspect_dmarc, inspect_dkim;
inspector inspect_headers, inspect_redirects, inspect_cors, inspect_tls;
