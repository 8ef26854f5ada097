/* Waiting for a server that is busy or has broken off, within the limits of options.h. */
#pragma once

#include "api/programs/image/base/report.h"
#include "api/programs/image/pull/download.h"

struct patience {
	struct report *report;
	uint64_t waited_ms;	  /* in the whole pull */
	unsigned retries, stalls; /* since it last got on */
};

void patience_renew(struct patience *patience);
/* Waits before another try. Otherwise it fails, and adds why to the failure that is in err. */
int patience_wait(struct patience *patience, const struct setback *setback, struct error *err);
