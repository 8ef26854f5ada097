/*
 * sbx-inspect: makes one inspection, so that a stranger's answer is parsed outside the daemon. It
 * reads {"kind", "input", "observedFrom", "node"} and prints a line with {"result"} or {"error"}.
 */
#include <signal.h>
#include <stdio.h>

#include "api/programs/common/confine.h"
#include "api/programs/inspect/base/inspection.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define REQUEST_MAX (16 * MIB)
#define TIMEOUT_MS_DEFAULT 10000
#define GRACE_SECONDS 20

static const struct {
	const char *kind;
	inspector *run;
	bool uses_network;
} inspectors[] = {
	{ "jwt-decode", inspect_jwt, false },
	{ "jwt-verify", inspect_jwt_signature, false },
	{ "dns", inspect_dns, true },
	{ "spf", inspect_spf, true },
	{ "dmarc", inspect_dmarc, true },
	{ "dkim", inspect_dkim, true },
	{ "headers", inspect_headers, true },
	{ "tls", inspect_tls, true },
	{ "redirects", inspect_redirects, true },
	{ "cors", inspect_cors, true },
};

static json_t *inspect(const json_t *request, struct error *err)
{
	const char *kind = text_field(request, "kind");
	json_t *input = json_object_get(request, "input");
	uint64_t timeout_ms = number_field(input, "timeoutMs") ?: TIMEOUT_MS_DEFAULT;
	struct inspection inspection = { input, json_object_get(request, "node"),
					 report_new(kind, text_field(request, "observedFrom")),
					 clock_deadline(timeout_ms) };

	/* For what has no deadline of its own, such as a parser that a stranger has led astray. */
	alarm(timeout_ms / 1000 + GRACE_SECONDS);
	error_set(err, 0, "there is no such inspection");
	for (size_t i = 0; i < ARRAY_SIZE(inspectors); i++)
		if (text_equal(inspectors[i].kind, kind) &&
		    confine_program(inspectors[i].uses_network ? CONFINE_CLIENT : CONFINE_OFFLINE,
				    err) == 0 &&
		    inspectors[i].run(&inspection, err) == 0)
			return inspection.report;
	return NULL;
}

int main(void)
{
	autobuffer struct buffer text = { 0 };
	json_t *request = isatty(STDIN_FILENO) || read_to_end(STDIN_FILENO, &text, REQUEST_MAX) < 0
				  ? NULL
				  : json_loads(buffer_text(&text), 0, NULL);
	struct error err;

	if (!request) {
		fputs("sbx-inspect: this is a part of sbxd and of 'sbx inspect', which start it\n",
		      stderr);
		return 2;
	}
	signal(SIGPIPE, SIG_IGN);

	json_t *report = inspect(request, &err);

	json_dumpf(report ? json_pack("{so}", "result", report)
			  : json_pack("{so}", "error", json_from_text(err.text)),
		   stdout, JSON_COMPACT);
	putchar('\n');
	/* Not exit: a look-up that is stuck may still be running on a thread of libcurl's. */
	_exit(fflush(stdout) != 0);
}
