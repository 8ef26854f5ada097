/* The TXT records of SPF (RFC 7208), DMARC (RFC 7489) and DKIM (RFC 6376, RFC 8301, RFC 8463). */
#pragma once

#include "api/inspect/report.h"

/* Each adds what the record says to the report, and concludes that. They give 0. */
int spf_judge(json_t *report, const char *record);
int dmarc_judge(json_t *report, const char *record);
int dkim_judge(json_t *report, const char *record);
