/* One question to the machine's resolver. */
#pragma once

#include "api/programs/inspect/base/inspection.h"

/*
 * Gives the records, maybe none, with the aliases that lead to them. Without an answer it concludes
 * the report and gives NULL. name_exists may be NULL.
 */
json_t *dns_look_up(struct inspection *inspection, const char *name, const char *type,
		    bool *name_exists);
size_t dns_count(const json_t *records, const char *type);
/* In lower case and with no dot at its end, for the caller to free. */
char *dns_plain_name(const char *name);
