/*
 * Finding the DMARC record that applies to a domain: its own, or else its organizational domain's.
 * That is found by DMARCbis' tree walk, which needs no list of public suffixes.
 */
#include "api/programs/inspect/dns/dns.h"
#include "api/programs/inspect/mail/mail.h"
#include "api/programs/inspect/mail/mail_records.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define PARENT_LABELS_MAX 7

static json_t *find_at(struct inspection *inspection, const char *domain)
{
	autofree char *name = xasprintf("_dmarc.%s", domain);

	return mail_find(inspection, name, DMARC);
}

static const char *parent_of(const char *domain)
{
	const char *dot = domain ? strchr(domain, '.') : NULL;

	return dot ? dot + 1 : NULL;
}

static unsigned count_labels(const char *domain)
{
	unsigned count = 0;

	for (; domain; domain = parent_of(domain))
		count++;
	return count;
}

/* Changes owner and found if a parent's record applies. It concludes the report if it fails. */
static bool walk_up(struct inspection *inspection, const char **owner, json_t **found)
{
	const char *domain = parent_of(*owner);

	while (count_labels(domain) > PARENT_LABELS_MAX)
		domain = parent_of(domain);
	for (; domain; domain = parent_of(domain)) {
		autojson json_t *records = find_at(inspection, domain);

		if (!records)
			return false;
		if (json_array_size(records) != 1)
			continue;

		autojson json_t *tags = tags_read(json_string_value(json_array_get(records, 0)));
		bool is_suffix = strcasecmp(text_field(tags, "psd"), "y") == 0;

		/* The organization is right below a public suffix, and its own record comes first.
		 */
		if (is_suffix && json_array_size(*found) && parent_of(*owner) == domain)
			break;
		json_decref(*found);
		*found = json_incref(records);
		*owner = domain;
		if (is_suffix || strcasecmp(text_field(tags, "psd"), "n") == 0)
			break;
	}
	return true;
}

int inspect_dmarc(struct inspection *inspection, struct error *err)
{
	autofree char *domain = dns_plain_name(text_field(inspection->input, "domain"));
	autojson json_t *found = find_at(inspection, domain);
	json_t *report = inspection->report;
	const char *owner = domain;
	bool exists = true;

	if (!found || (!json_array_size(found) && !walk_up(inspection, &owner, &found)))
		return 0;

	autofree char *name = xasprintf("_dmarc.%s", owner);
	const char *record = mail_only(report, found, name, DMARC);

	report_add(report, "name", json_string(name));
	report_add(report, "record", json_string(record));
	if (!record)
		return 0;
	if (owner == domain)
		return dmarc_judge(report, record, DMARC_OWN);

	autojson json_t *tags = tags_read(record);

	if (json_object_get(tags, "np")) {
		autojson json_t *addresses = dns_look_up(inspection, domain, "A", &exists);

		if (!addresses)
			return 0;
	}
	return dmarc_judge(report, record, exists ? DMARC_SUBDOMAIN : DMARC_ABSENT_SUBDOMAIN);
}
