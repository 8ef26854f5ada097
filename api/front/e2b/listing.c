/* The list of sandboxes, with E2B's filters. */
#include <time.h>

#include "api/base/fiber.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/paging.h"
#include "api/front/e2b/sandboxes.h"
#include "api/front/e2b/step.h"
#include "api/front/e2b/tokens.h"
#include "api/http/headers.h"
#include "lib/proto/url.h"

/* Each name and value is escaped, the pairs are joined as in a query, and that is escaped again. */
static json_t *read_labels(const char *filter)
{
	autofree char *query = xasprintf("?%s", filter);
	autobuffer struct buffer name = { 0 }, value = { 0 };
	json_t *labels = json_object();

	for (const char *rest = query; query_next(&rest, &name, &value);) {
		autobuffer struct buffer plain_name = { 0 }, plain_value = { 0 };

		url_unescape(&plain_name, buffer_text(&name), name.len, false);
		url_unescape(&plain_value, buffer_text(&value), value.len, false);
		if (name.len)
			json_object_set_new_nocheck(
				labels, buffer_text(&plain_name),
				json_stringn_nocheck(buffer_text(&plain_value), plain_value.len));
	}
	return labels;
}

/* From RFC 3339 into our own spelling, which sorts as text. */
static bool read_time(struct request *request, const char *text, char time[CLOCK_TEXT_SIZE])
{
	struct tm fields = { 0 }, zone = { 0 };
	char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &fields) : NULL;
	uint64_t fraction_ns = 0;

	if (!text)
		return true;
	if (rest && *rest == '.')
		for (uint64_t unit = NS_PER_S / 10; *++rest >= '0' && *rest <= '9'; unit /= 10)
			fraction_ns += (*rest - '0') * unit;
	if (!rest || !(rest = strptime(rest, "%z", &zone)) || *rest)
		return request_refuse(request, 400,
				      "\"startedAfter\" must be a time like 2030-01-31T12:00:00Z");

	time_t seconds = timegm(&fields) - zone.tm_gmtoff;

	clock_format(MIN(MAX(seconds, 0), INT64_MAX / (time_t)NS_PER_S) * NS_PER_S + fraction_ns,
		     time);
	return true;
}

static bool matches(const json_t *query, json_t *labels, const json_t *listed)
{
	const char *states = given_text(query, "state"), *template = given_text(query, "template"),
		   *name;
	json_t *value;

	json_object_foreach(labels, name, value)
		if (!json_equal(value, given(given(listed, "metadata"), name)))
			return false;
	return (!states || head_lists(states, text_field(listed, "state"))) &&
	       (!template || text_equal(template, text_field(listed, "templateID")));
}

void e2b_list(struct request *request)
{
	autojson json_t *labels = read_labels(text_field(request->query, "metadata")),
			*list = json_array();
	char earliest[CLOCK_TEXT_SIZE] = "";
	json_t *sandbox;
	size_t i;

	if (!read_time(request, given_text(request->query, "startedAfter"), earliest))
		return;

	autojson json_t *all = ask_all(request, "listSandboxes", json_object(), "sandboxes");

	json_array_foreach(all, i, sandbox) {
		const char *id = text_field(sandbox, "id"),
			   *started = text_field(sandbox, "createdAt");
		autojson json_t *note = note_get(request, NOTE_OF_SANDBOX, id);
		autojson json_t *listed = sandboxes_to_listed(sandbox, note);

		if (strcmp(started, earliest) >= 0 && matches(request->query, labels, listed))
			paging_add(list, started, id, json_incref(listed));
		if (i % 100 == 99)
			fiber_yield();
	}
	if (all)
		paging_answer(request, list,
			      !text_equal(text_field(request->query, "order"), "asc"));
}
