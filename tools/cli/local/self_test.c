#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "tools/cli/local/connect.h"
#include "tools/cli/local/report.h"

#define EXPECTED_STATUS 7

static void try_command(struct report *report, const struct client *client, const char *name,
			bool cold)
{
	char word[17];
	struct error err;

	random_hex(word, sizeof(word) - 1);

	/* Through standard input, the disk, and standard output. */
	autojson json_t *body =
		json_pack("{s{sb} s[sss] ss}", "sandbox", "cold", cold, "argv", "sh", "-c",
			  "cat >/word && sync && cat /word && exit 7", "input", word);
	struct call call = { .method = "POST", .path = "/v1/run", .body = body };
	uint64_t started = clock_now_ns();
	int result = client_call(client, &call, &err);
	autojson json_t *answer = call.answer;
	json_int_t status = json_integer_value(json_object_get(answer, "exitCode"));

	if (result < 0)
		report_add(report, name, PROBLEM, "%s", err.text);
	else if (status != EXPECTED_STATUS || !text_equal(text_field(answer, "stdout"), word))
		report_add(report, name, PROBLEM,
			   "the command gave status %lld and the wrong output: %s", status,
			   text_field(answer, "stderr"));
	else
		report_add(report, name, FINE, "ran a command in %.0f ms",
			   (double)(clock_now_ns() - started) / NS_PER_MS);
}

void self_test(struct report *report)
{
	struct client client;
	struct error err;

	if (client_connect(&client, &err) < 0) {
		report_add(report, "self-test", PROBLEM, "%s", err.text);
		return;
	}
	try_command(report, &client, "boot", true);
	try_command(report, &client, "template", false); /* which is made now, if need be */
	try_command(report, &client, "restore", false);
}
