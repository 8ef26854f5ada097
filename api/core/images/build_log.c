#include "api/core/images/build_log.h"

#include "lib/base/printable.h"

#define UNSENT_MAX (256 * KIB)
#define LAST_MAX (8 * KIB)
#define COMPLAINT_MAX 700
#define POLL_US 20000
#define ERROR_START "\nError: "

void build_log_add(struct build_log *log, const char *data, size_t len, const atomic_bool *gives_up)
{
	buffer_append(&log->last, data, len);
	buffer_consume(&log->last, log->last.len - MIN(log->last.len, LAST_MAX));
	pthread_mutex_lock(&log->lock);
	while (log->unsent.len >= UNSENT_MAX && !*gives_up) {
		pthread_mutex_unlock(&log->lock);
		usleep(POLL_US);
		pthread_mutex_lock(&log->lock);
	}
	if (!*gives_up)
		buffer_append(&log->unsent, data, len);
	pthread_mutex_unlock(&log->lock);
}

void build_log_send(struct build_log *log, struct call *call, bool is_end)
{
	if (!is_end && call_is_congested(call))
		return;
	pthread_mutex_lock(&log->lock);

	const char *text = buffer_text(&log->unsent);
	size_t len = is_end ? log->unsent.len : text_whole_characters(text, log->unsent.len);
	json_t *piece = len && call->wants_events ? json_from_bytes(text, len) : NULL;

	buffer_consume(&log->unsent, len);
	pthread_mutex_unlock(&log->lock);
	if (piece)
		call_event(call, json_pack("{ss so}", "type", "log", "text", piece));
}

char *build_log_complaint(const struct build_log *log)
{
	autobuffer struct buffer text = { 0 };

	buffer_append(&text, "\n", 1);
	buffer_append(&text, buffer_text(&log->last), log->last.len);

	const char *end = text.data + text.len, *start = end - MIN(text.len, COMPLAINT_MAX);

	for (const char *at = text.data;
	     (at = memmem(at, end - at, ERROR_START, strlen(ERROR_START)));)
		start = at += strlen(ERROR_START);

	autofree char *lines = printable_lines(start, MIN(end - start, COMPLAINT_MAX));

	return xstrdup(text_trimmed(lines));
}

void build_log_free(struct build_log *log)
{
	buffer_free(&log->unsent);
	buffer_free(&log->last);
}
