/* One question to the machine's resolver. */
#pragma once

#include "api/inspect/tool/inspection.h"

/*
 * Gives the records, aliases among them, of which there is at least one of this type. Otherwise it
 * concludes the report and gives NULL.
 */
json_t *dns_ask(struct inspection *inspection, const char *name, const char *type);
