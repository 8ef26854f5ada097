/* What an inspection reads from a stranger: as a DNS answer, each mail record, and a token. */
#include "api/model/report.h"
#include "api/programs/inspect/dns/dns_records.h"
#include "api/programs/inspect/mail/mail_records.h"
#include "api/programs/inspect/token/token.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <arpa/nameser.h>

static void judge_with(int (*judge)(json_t *, const char *), const char *record)
{
	autojson json_t *report = report_new("dns", "here");

	/* A record that has arrived is good or bad, and there is a reason. */
	require(judge(report, record) == 0 && *text_field(report, "reason"));
	require(!text_equal(text_field(report, "outcome"), "probe_failed"));
}

static int judge_inherited_dmarc(json_t *report, const char *record)
{
	return dmarc_judge(report, record, DMARC_SUBDOMAIN);
}

static void run(struct input *input)
{
	autojson json_t *records = dns_read_records(input->data, input->len);
	autojson json_t *as_text = json_from_bytes((const char *)input->data, input->len);
	const char *text = json_string_value(as_text);
	struct error fault = { 0 };
	autojson json_t *terms = spf_read_terms(text, &fault);
	autotoken struct token token = { 0 };

	for (size_t i = 0; i < json_array_size(records); i++)
		require(json_exact_text(json_object_get(json_array_get(records, i), "value")));
	require(terms || *fault.text);
	judge_with(judge_inherited_dmarc, text);
	judge_with(dkim_judge, text);
	require(token_parse(text, &token) || token.header);
}

static void seed_record(uint8_t type, const char *data, uint8_t len)
{
	seed_bytes((uint8_t[]){ 0xc0, 12, 0, type, 0, 1, 0, 0, 1, 0, 0, len }, 12);
	seed_bytes(data, len);
}

static void make_seeds(void)
{
	static const char question[] = "\0\7\201\200\0\1\0\4\0\0\0\0\1a\4test\0\0\20\0\1";
	static const char *const texts[] = {
		"v=spf1 a:a.test/24//64 ip4:192.0.2.0/24 ip6:2001:db8::/32 redirect=b.test ~all",
		"v=DMARC1; p=reject; sp=none; pct=50; adkim=s",
		"v=DKIM1; k=ed25519; p=AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=",
		"Bearer eyJhbGciOiJIUzI1NiJ9.eyJhIjpbMV19.AAAA",
	};

	seed_bytes(question, sizeof(question) - 1);
	seed_record(ns_t_txt, "\1a\1b", 4);
	seed_record(ns_t_mx, "\0\1\300\14", 4);
	seed_record(ns_t_a, "\306\63\144\12", 4);
	seed_record(ns_t_srv, "\0\1\0\2\0\3\300\14", 8);
	seed_finish();
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		seed_text(texts[i]);
		seed_finish();
	}
}

FUZZ_TARGET("inspected", run, make_seeds, NULL)
