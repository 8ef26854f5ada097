#include "api/programs/inspect/dns/dns.h"

/* Their replacements are not in Debian 12. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <sys/select.h>

#include "api/programs/inspect/dns/dns_records.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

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

/* Gives c-ares' status. Each question has a channel of its own, so c-ares has nothing cached. */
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

size_t dns_count(const json_t *records, const char *type)
{
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(records); i++)
		count += text_equal(text_field(json_array_get(records, i), "type"), type);
	return count;
}

char *dns_plain_name(const char *name)
{
	size_t len = strlen(name);

	return text_lowered(xstrndup(name, len - (len && name[len - 1] == '.')));
}

json_t *dns_look_up(struct inspection *inspection, const char *name, const char *type,
		    bool *name_exists)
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
	bool is_absent = status == ARES_ENOTFOUND || status == ARES_EBADNAME;
	json_t *records = is_answered
				  ? dns_read_records((const uint8_t *)buffer_text(&reply.message),
						     reply.message.len)
				  : NULL;

	buffer_free(&reply.message);
	if (name_exists)
		*name_exists = !is_absent;
	if (is_absent)
		return json_array();
	if (!is_answered)
		report_conclude(report, PROBE_FAILED, "no answer about %s: %s", name,
				status == ARES_ESERVFAIL ? "the resolver failed (SERVFAIL)"
							 : ares_strerror(status));
	else if (!records)
		report_conclude(report, PROBE_FAILED,
				"the answer about %s is malformed, or has more than 512 records",
				name);
	return records;
}
