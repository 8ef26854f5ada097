/* Finding a name's SPF, DMARC or DKIM records. */
#pragma once

#include "api/programs/inspect/base/inspection.h"

enum mail_standard {
	SPF,
	DMARC,
	DKIM,
};

/* Their texts, maybe none. If the look-up fails, it concludes the report and gives NULL. */
json_t *mail_find(struct inspection *inspection, const char *name, enum mail_standard standard);
/* The one text in what mail_find gave. Otherwise it concludes the report and gives NULL. */
const char *mail_only(json_t *report, const json_t *found, const char *name,
		      enum mail_standard standard);
