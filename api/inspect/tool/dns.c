#include "api/inspect/tool/dns.h"

/* Their replacements are not in Debian 12. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <sys/select.h>

#include "api/inspect/tool/dns_records.h"
#include "lib/clock.h"
#include "lib/text.h"

#define TRY_MS 2000
#define CHECK_US 100000

struct reply {
	bool is_there;
	int status;
	struct buffer message;
};

static void on_reply(void *context, int status, int timeouts, unsigned char *data, int len)
{
	struct reply *reply = context;

	reply->is_there = true;
	reply->status = status;
	if (len > 0)
		buffer_append(&reply->message, data, len);
}

/* Gives c-ares' status. */
static int query(const char *name, int type, uint64_t deadline_ns, struct reply *reply)
{
	/* Otherwise a SERVFAIL would be reported as a server that cannot be reached. */
	struct ares_options options = { .flags = ARES_FLAG_NOCHECKRESP, .timeout = TRY_MS };
	ares_channel channel;
	int status = ares_init_options(&channel, &options, ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS);

	if (status != ARES_SUCCESS)
		return status;
	ares_query(channel, name, ns_c_in, type, on_reply, reply);
	while (!reply->is_there && clock_ms_until(deadline_ns)) {
		fd_set reading = { 0 }, writing = { 0 };

		select(ares_fds(channel, &reading, &writing), &reading, &writing, NULL,
		       &(struct timeval){ .tv_usec = CHECK_US });
		ares_process(channel, &reading, &writing);
	}
	status = reply->is_there ? reply->status : ARES_ETIMEOUT;
	ares_destroy(channel);
	return status;
}

static bool has_type(const json_t *records, const char *type)
{
	for (size_t i = 0; i < json_array_size(records); i++)
		if (text_equal(text_field(json_array_get(records, i), "type"), type))
			return true;
	return false;
}

json_t *dns_ask(struct inspection *inspection, const char *name, const char *type)
{
	json_t *report = inspection->report;
	struct reply reply = { 0 };

	if (json_is_true(json_object_get(json_object_get(inspection->node, "rules"), "offline"))) {
		report_conclude(report, PROBE_FAILED,
				"the node is offline, and asks no name server");
		return NULL;
	}

	int status = query(name, dns_type_number(type), inspection->deadline_ns, &reply);
	bool is_answered = status == ARES_SUCCESS || status == ARES_ENODATA;
	autojson json_t *records =
		is_answered ? dns_read_records((const uint8_t *)buffer_text(&reply.message),
					       reply.message.len)
			    : NULL;

	buffer_free(&reply.message);
	if (status == ARES_ENOTFOUND)
		report_conclude(report, NEGATIVE, "the name %s does not exist (NXDOMAIN)", name);
	else if (!is_answered)
		report_conclude(report, PROBE_FAILED, "no answer about %s: %s", name,
				status == ARES_ESERVFAIL ? "the resolver failed (SERVFAIL)"
							 : ares_strerror(status));
	else if (!records)
		report_conclude(report, PROBE_FAILED,
				"the answer about %s is malformed, or has more than 512 records",
				name);
	else if (!has_type(records, type))
		report_conclude(report, NEGATIVE, "%s has no %s record", name, type);
	else
		return json_incref(records);
	return NULL;
}

int inspect_dns(struct inspection *inspection, struct error *err)
{
	const char *name = text_field(inspection->input, "name");
	const char *type = text_or_null(text_field(inspection->input, "type")) ?: "A";
	json_t *records = dns_ask(inspection, name, type);

	report_add(inspection->report, "records", records);
	return records ? report_conclude(inspection->report, POSITIVE,
					 "%s has a record of the type %s", name, type)
		       : 0;
}
