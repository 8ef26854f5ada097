#include "lib/proto/control.h"

#include <poll.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/proto/http.h"

#define UNANSWERED "the monitor exited before it answered"

int descriptors_add(struct descriptors *set, int fd, const char *name, struct error *err)
{
	if (set->list.count == FD_LIST_MAX) {
		close(fd);
		return error_set(err, 0, "a request takes at most %d descriptors", FD_LIST_MAX);
	}
	snprintf(set->names[set->list.count], DESCRIPTOR_NAME_SIZE, "%s", name);
	set->list.fds[set->list.count++] = fd;
	return 0;
}

static int index_of(const struct descriptors *set, const char *name)
{
	for (unsigned i = 0; i < set->list.count; i++)
		if (text_equal(set->names[i], name))
			return i;
	return -1;
}

int descriptors_find(const struct descriptors *set, const char *name)
{
	int index = index_of(set, name);

	return index < 0 ? -1 : set->list.fds[index];
}

int descriptors_take(struct descriptors *set, const char *name)
{
	int index = index_of(set, name);

	return index < 0 ? -1 : take_fd(&set->list.fds[index]);
}

int descriptors_name(struct descriptors *set, const char *header, struct error *err)
{
	unsigned count = 0;

	for (const char *at = header ?: ""; *(at += strspn(at, ", "));) {
		size_t len = strcspn(at, ", ");

		if (count == FD_LIST_MAX || len >= DESCRIPTOR_NAME_SIZE)
			return error_set(err, 0, "%s has too many names, or too long a name",
					 CONTROL_DESCRIPTORS_HEADER);
		memcpy(set->names[count], at, len);
		set->names[count++][len] = '\0';
		at += len;
	}
	if (count != set->list.count)
		return error_set(err, 0, "%s names %u descriptors, but %u came with the request",
				 CONTROL_DESCRIPTORS_HEADER, count, set->list.count);
	return 0;
}

void descriptors_close(struct descriptors *set)
{
	fd_list_close(&set->list);
}

int send_by_deadline(int fd, const void *data, size_t len, const struct fd_list *fds,
		     uint64_t deadline_ns)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = unix_send(fd, (const char *)data + done, len - done, done ? NULL : fds);

		if (n >= 0)
			done += n;
		else if (errno != EAGAIN || wait_for_fd(fd, POLLOUT, deadline_ns) < 0)
			return -1;
	}
	return 0;
}

static int receive_reply(int fd, struct http_parser *parser, uint64_t deadline_ns,
			 struct error *err)
{
	char data[4096];

	/* The parser bounds what it keeps; this bounds what it skips, such as chunk extensions. */
	for (size_t total = 0; total < 2 * CONTROL_BODY_MAX;) {
		if (wait_for_fd(fd, POLLIN, deadline_ns) < 0)
			return error_set(err, errno, "wait for the monitor's answer");

		ssize_t len = read(fd, data, sizeof(data));

		if (len < 0 && (errno == EAGAIN || errno == EINTR))
			continue;
		if (len <= 0)
			return error_set(err, 0, UNANSWERED);

		enum http_step step = HTTP_HEAD_DONE;

		total += len;
		for (size_t at = 0, used; step == HTTP_HEAD_DONE; at += used)
			step = http_parse(parser, data + at, len - at, &used);
		if (step == HTTP_MESSAGE_DONE)
			return 0;
		if (step == HTTP_INVALID)
			return error_set(err, 0, "bad answer from the monitor: %s", parser->error);
	}
	return error_set(err, 0, "bad answer from the monitor: it does not end");
}

bool control_went_unanswered(const struct error *failure)
{
	return strstr(failure->text, UNANSWERED);
}

int control_exchange(int fd, const char *method, const char *path, const json_t *body,
		     const struct descriptors *fds, uint64_t deadline_ns,
		     struct control_reply *reply, struct error *err)
{
	autofree char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
	autobuffer struct buffer request = { 0 };
	struct http_parser parser;

	buffer_printf(&request, "%s %s HTTP/1.1\r\n", method, path);
	if (fds && fds->list.count) {
		buffer_printf(&request, "%s: ", CONTROL_DESCRIPTORS_HEADER);
		for (unsigned i = 0; i < fds->list.count; i++)
			buffer_printf(&request, "%s%s", i ? "," : "", fds->names[i]);
		buffer_printf(&request, "\r\n");
	}
	buffer_printf(&request, "Content-Length: %zu\r\n\r\n%s", text ? strlen(text) : 0,
		      text ?: "");
	if (send_by_deadline(fd, request.data, request.len, fds ? &fds->list : NULL, deadline_ns) <
	    0)
		return error_set(err, errno, "send a request to the monitor");

	http_parser_init(&parser, HTTP_RESPONSE, CONTROL_BODY_MAX);
	int result = receive_reply(fd, &parser, deadline_ns, err);

	if (result == 0) {
		reply->status = parser.llhttp.status_code;
		reply->body = parser.body;
		parser.body = (struct buffer){ 0 };
	}
	http_parser_free(&parser);
	return result;
}

/* The monitor is not trusted, so it cannot choose among all that callers make of other codes. */
static int shortage_in(const json_t *fault)
{
	static const int shortages[] = { ENOSPC, EDQUOT, ENOMEM, EAGAIN, EMFILE, ENFILE };

	for (size_t i = 0; i < ARRAY_SIZE(shortages); i++)
		if (json_integer_value(json_object_get(fault, "errno")) == shortages[i])
			return shortages[i];
	return 0;
}

int control_reply_check(const struct control_reply *reply, struct error *err)
{
	if (reply->status / 100 == 2)
		return 0;

	autojson json_t *body = fields_parse(buffer_text(&reply->body), reply->body.len, err);
	const char *fault = json_string_value(json_object_get(body, "fault_message"));

	error_set(err, 0, "%s", fault ?: "the monitor refused the request");
	err->code = shortage_in(body);
	return -1;
}
