#include "api/programs/image/pull/patience.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "api/programs/image/base/options.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/random.h"

#define MS_PER_S UINT64_C(1000)
#define FIRST_PAUSE_MS UINT64_C(250)

void patience_renew(struct patience *patience)
{
	patience->retries = patience->stalls = 0;
}

int patience_wait(struct patience *patience, const struct setback *setback, struct error *err)
{
	if (!setback->may_pass)
		return -1;
	patience->stalls += setback->is_stall;
	patience->waited_ms += setback->is_stall ? STALL_SECONDS_MAX * MS_PER_S : 0;
	if (setback->retry_after_s > WAIT_SECONDS_MAX)
		return error_prefix(
			err, "the server asks for a wait of %" PRIu64 " s, and the limit is %d s",
			setback->retry_after_s, WAIT_SECONDS_MAX);

	uint64_t pause_ms = FIRST_PAUSE_MS << patience->retries;
	uint32_t chance;

	random_bytes(&chance, sizeof(chance));
	pause_ms = MAX(pause_ms + chance % (pause_ms / 5), setback->retry_after_s * MS_PER_S);
	if (patience->retries++ == RETRIES_MAX || patience->stalls == STALLS_MAX)
		return error_prefix(err, "gave up after %u tries", patience->retries);
	if ((patience->waited_ms += pause_ms) > WAIT_SECONDS_MAX * MS_PER_S)
		return error_prefix(err, "gave up, since a pull waits at most %d s in all",
				    WAIT_SECONDS_MAX);

	autofree char *text =
		xasprintf("%.*s; trying again in %" PRIu64 " s", (int)strcspn(err->text, ";"),
			  err->text, (pause_ms + MS_PER_S - 1) / MS_PER_S);

	report_line(patience->report, json_pack("{so}", "progress", json_from_text(text)));
	poll(NULL, 0, pause_ms);
	return 0;
}
