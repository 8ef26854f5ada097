#include "api/programs/inspect/mail/mail.h"

#include "api/programs/inspect/dns/dns.h"
#include "api/programs/inspect/mail/mail_records.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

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

static const struct {
	const char *name;
	bool (*owns)(const char *record);
} standards[] = {
	[SPF] = { "SPF", is_spf },
	[DMARC] = { "DMARC", is_dmarc },
	[DKIM] = { "DKIM", is_dkim },
};

json_t *mail_find(struct inspection *inspection, const char *name, enum mail_standard standard)
{
	autojson json_t *records = dns_look_up(inspection, name, "TXT", NULL);
	json_t *found = records ? json_array() : NULL, *record;
	size_t i;

	json_array_foreach(records, i, record)
		if (text_equal(text_field(record, "type"), "TXT") &&
		    standards[standard].owns(text_field(record, "value")))
			json_array_append(found, json_object_get(record, "value"));
	return found;
}

const char *mail_only(json_t *report, const json_t *found, const char *name,
		      enum mail_standard standard)
{
	if (json_array_size(found) == 1)
		return json_string_value(json_array_get(found, 0));
	if (json_array_size(found))
		report_conclude(report, NEGATIVE, "%s has several %s records, and must have one",
				name, standards[standard].name);
	else if (found)
		report_conclude(report, NEGATIVE, "%s has no %s record%s", name,
				standards[standard].name,
				standard == DMARC ? ", and none is inherited" : "");
	return NULL;
}

int inspect_dkim(struct inspection *inspection, struct error *err)
{
	autofree char *name =
		xasprintf("%s._domainkey.%s", text_field(inspection->input, "selector"),
			  text_field(inspection->input, "domain"));
	autojson json_t *found = mail_find(inspection, name, DKIM);
	const char *record = mail_only(inspection->report, found, name, DKIM);

	report_add(inspection->report, "name", json_string(name));
	report_add(inspection->report, "record", json_string(record));
	return record ? dkim_judge(inspection->report, record) : 0;
}
