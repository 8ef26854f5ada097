/* The TXT records of SPF (RFC 7208), DMARC (RFC 7489) and DKIM (RFC 6376, RFC 8301, RFC 8463). */
#pragma once

#include "api/model/report.h"
#include "lib/base/fields.h"

/* What the domain that was asked about is to the one that has the record. */
enum dmarc_subject {
	DMARC_OWN,
	DMARC_SUBDOMAIN,
	DMARC_ABSENT_SUBDOMAIN,
};

/* {"qualifier", "name", "value"} for each; or NULL for a record that is not valid. */
json_t *spf_read_terms(const char *record, struct error *err);
/* Of DMARC or DKIM, by name; or NULL. */
json_t *tags_read(const char *record);

/* Each adds what the record says to the report, and concludes that. They give 0. */
int dmarc_judge(json_t *report, const char *record, enum dmarc_subject subject);
int dkim_judge(json_t *report, const char *record);
