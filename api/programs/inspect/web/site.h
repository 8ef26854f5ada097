/* The way to a URL, under the node's rules. Each hop of a redirect gets one of its own. */
#pragma once

#include "api/programs/common/guard.h"
#include "api/programs/inspect/base/inspection.h"

struct site {
	struct inspection *inspection;
	CURLU *url;
	char *host, *port;
	bool is_https;
	json_t *own; /* for one of the caller's hosted ports: its token, or JSON's null */
	struct guard guard;
	CURL *curl;
	struct curl_slist *route;
	char failure[CURL_ERROR_SIZE];
};

/* Refuses a URL that is not http or https, holds credentials, or names a port for mail. */
int site_open(struct site *site, struct inspection *inspection, const char *url, struct error *err);
void site_close(struct site *site);

#define autosite __attribute__((cleanup(site_close)))

/* Runs site->curl. It concludes the report if it gives false. */
bool site_reach(struct site *site);
