#include "api/front/mcp/post.h"

#include "api/http/server.h"

#define STREAM_TYPE "text/event-stream"

struct post {
	struct call *call;
	json_t *answers;
	unsigned holders, status;
	bool is_batch, takes_stream, has_request;
};

struct post *post_new(struct call *call, bool is_batch)
{
	const struct exchange *exchange = call->front_context;
	struct post *post = xcalloc(1, sizeof(*post));

	*post = (struct post){ call_keep(call), json_array(), .is_batch = is_batch,
			       .takes_stream =
				       strcasestr(http_header(&exchange->request, "Accept") ?: "",
						  STREAM_TYPE) };
	return post_hold(post);
}

struct post *post_hold(struct post *post)
{
	post->holders++;
	return post;
}

/* Numbers keep all their digits. */
static struct buffer framed(const char *before, const json_t *message, const char *after)
{
	autofree char *dumped = json_dumps(message, JSON_COMPACT);
	struct buffer text = { 0 };

	buffer_printf(&text, "%s%s%s", before, dumped, after);
	return text;
}

static void send_event(struct call *call, const json_t *message)
{
	autobuffer struct buffer text = framed("data: ", message, "\n\n");

	call_write(call, STREAM_TYPE, text.data, text.len);
}

static void send_answers(const struct post *post)
{
	const json_t *body = post->is_batch ? post->answers : json_array_get(post->answers, 0);
	struct call *call = post->call;

	if (!post->has_request) {
		call_give(call, NULL);
	} else if (!json_array_size(post->answers)) {
		/* Only a stream can end with no answer. */
		call_write(call, STREAM_TYPE, "\n", 1);
		call_end(call);
	} else if (call->stream_type) {
		send_event(call, body);
		call_end(call);
	} else {
		autobuffer struct buffer text = framed("", body, "\n");

		call_give_text(call, post->is_batch ? 200 : post->status, &text);
	}
}

void post_release(struct post *post)
{
	if (--post->holders)
		return;
	send_answers(post);
	call_release(post->call);
	json_decref(post->answers);
	free(post);
}

void post_add_answer(struct post *post, unsigned status, json_t *message)
{
	post->has_request = true;
	post->status = status;
	if (message)
		json_array_append_new(post->answers, message);
}

void post_notify(struct post *post, json_t *message)
{
	if (post->takes_stream)
		send_event(post->call, message);
	json_decref(message);
}
