/* Finding a domain's one SPF, DMARC or DKIM record. */
#include "api/inspect/tool/dns.h"
#include "api/inspect/tool/mail_records.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/text.h"

struct standard {
	const char *name;
	bool (*owns)(const char *record);
	int (*judge)(json_t *report, const char *record);
};

static bool is_spf(const char *record)
{
	return strcspn(record, " ") == strlen("v=spf1") &&
	       strncasecmp(record, "v=spf1", strlen("v=spf1")) == 0;
}

static bool is_dmarc(const char *record)
{
	autofree char *copy = xstrndup(record, strcspn(record, ";"));
	char *value = copy;

	return strcasecmp(text_trimmed(strsep(&value, "=")), "v") == 0 && value &&
	       text_equal(text_trimmed(value), "DMARC1");
}

/* Its version is optional, and the name is its alone. */
static bool is_dkim(const char *record)
{
	return true;
}

/* prefix goes before the domain. */
static int inspect_record(struct inspection *inspection, const char *prefix,
			  const struct standard *standard)
{
	autofree char *name = xasprintf("%s%s", prefix, text_field(inspection->input, "domain"));
	autojson json_t *records = dns_ask(inspection, name, "TXT");
	json_t *report = inspection->report, *record;
	const char *found = NULL;
	size_t i;

	report_add(report, "name", json_string(name));
	json_array_foreach(records, i, record) {
		if (!text_equal(text_field(record, "type"), "TXT") ||
		    !standard->owns(text_field(record, "value")))
			continue;
		if (found)
			return report_conclude(report, NEGATIVE,
					       "%s has several %s records, and must have one", name,
					       standard->name);
		found = text_field(record, "value");
	}
	if (!found)
		return records ? report_conclude(report, NEGATIVE, "%s has no %s record", name,
						 standard->name)
			       : 0;
	report_add(report, "record", json_string(found));
	return standard->judge(report, found);
}

int inspect_spf(struct inspection *inspection, struct error *err)
{
	return inspect_record(inspection, "", &(struct standard){ "SPF", is_spf, spf_judge });
}

int inspect_dmarc(struct inspection *inspection, struct error *err)
{
	return inspect_record(inspection, "_dmarc.",
			      &(struct standard){ "DMARC", is_dmarc, dmarc_judge });
}

int inspect_dkim(struct inspection *inspection, struct error *err)
{
	autofree char *prefix =
		xasprintf("%s._domainkey.", text_field(inspection->input, "selector"));

	return inspect_record(inspection, prefix,
			      &(struct standard){ "DKIM", is_dkim, dkim_judge });
}
