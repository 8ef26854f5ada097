#include "tools/cli/client/stream.h"

#include <curl/curl.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/fdio.h"

#define PIECE_SIZE (128 * KIB)
#define ANSWER_MAX (64 * KIB)
#define ANSWER_MS 300000 /* the sandbox may have to wake */

/* One direction. */
struct flow {
	struct buffer bytes;
	bool has_ended, is_closed;
};

struct stream {
	CURL *curl;
	int daemon_fd, local_fd;
	struct flow up, down;
};

static int connect_to_daemon(struct stream *stream, const struct client *client, struct error *err)
{
	CURL *curl = stream->curl = curl_easy_init();

	client_configure(client, curl, "");
	curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
	curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);

	CURLcode result =
		curl_easy_perform(curl)
			?: curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &stream->daemon_fd);

	return result ? error_set(err, 0, "no answer from the daemon at %s: %s", client->url,
				  curl_easy_strerror(result))
		      : 0;
}

/* These two give whether anything has moved, or -1. */
static int exchange_with_daemon(struct stream *stream)
{
	struct flow *up = &stream->up, *down = &stream->down;
	size_t sent = 0, received = 0;
	CURLcode sending =
		up->bytes.len ? curl_easy_send(stream->curl, up->bytes.data, up->bytes.len, &sent)
			      : CURLE_AGAIN;
	CURLcode receiving =
		down->has_ended || down->bytes.len >= PIECE_SIZE
			? CURLE_AGAIN
			: curl_easy_recv(stream->curl, buffer_reserve(&down->bytes, PIECE_SIZE),
					 PIECE_SIZE, &received);

	if ((sending && sending != CURLE_AGAIN) || (receiving && receiving != CURLE_AGAIN))
		return -1;
	buffer_consume(&up->bytes, sent);
	if (received)
		buffer_commit(&down->bytes, received);
	down->has_ended |= !receiving && !received;
	return !sending || !receiving;
}

static int exchange_locally(struct stream *stream)
{
	struct flow *up = &stream->up, *down = &stream->down;
	ssize_t sent = 0, received = -1;

	if (down->bytes.len &&
	    (sent = write(stream->local_fd, down->bytes.data, down->bytes.len)) < 0 &&
	    errno != EAGAIN)
		return -1;
	buffer_consume(&down->bytes, MAX(sent, 0));
	/* Only when the last piece is out, since TLS must be offered the same bytes again. */
	if (!up->has_ended && !up->bytes.len &&
	    (received = read(stream->local_fd, buffer_reserve(&up->bytes, PIECE_SIZE),
			     PIECE_SIZE)) < 0 &&
	    errno != EAGAIN)
		return -1;
	if (received > 0)
		buffer_commit(&up->bytes, received);
	up->has_ended |= !received;
	return sent > 0 || received >= 0;
}

static struct pollfd wanted_of(int fd, bool reads, bool writes)
{
	return (struct pollfd){ reads || writes ? fd : -1,
				.events = (reads ? POLLIN : 0) | (writes ? POLLOUT : 0) };
}

/* Gives the length of the answer's head, once it has that and, for a refusal, all the rest. */
static size_t answer_length(const struct flow *down)
{
	const char *text = buffer_text(&down->bytes), *end = strstr(text, "\r\n\r\n");
	const char *length = end ? strcasestr(text, "\r\nContent-Length:") : NULL;
	size_t head = end ? end + 4 - text : 0;
	size_t body = length && length < end ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0;

	return down->bytes.len - head >= body ? head : 0;
}

static int switch_protocols(struct stream *stream, const struct client *client, const char *path,
			    struct error *err)
{
	const char *authority =
		strstr(client->url, "://") ? strstr(client->url, "://") + 3 : client->url;
	int host_len = strcspn(authority, "/");
	uint64_t deadline = clock_deadline(ANSWER_MS);
	size_t head;

	buffer_printf(&stream->up.bytes,
		      "GET %s%s HTTP/1.1\r\nHost: %.*s\r\nAuthorization: Bearer %s\r\n"
		      "Connection: Upgrade\r\nUpgrade: sandboxer-tcp\r\n\r\n",
		      authority + host_len, path, host_len, authority, client->key);
	while (!(head = answer_length(&stream->down))) {
		int moved = exchange_with_daemon(stream);

		if (moved < 0 || stream->down.has_ended || stream->down.bytes.len > ANSWER_MAX ||
		    (!moved && wait_for_fd(stream->daemon_fd,
					   stream->up.bytes.len ? POLLOUT : POLLIN, deadline) < 0))
			return error_set(err, 0, "no answer from the daemon at %s", client->url);
	}

	unsigned status = strtoul(strchrnul(stream->down.bytes.data, ' '), NULL, 10);

	buffer_consume(&stream->down.bytes, head);
	if (status == 101)
		return 0;

	autojson json_t *answer =
		json_from_any(buffer_text(&stream->down.bytes), stream->down.bytes.len, NULL);

	return client_explain(path, answer, status, err);
}

static void close_if_done(struct flow *flow, int to_fd)
{
	if (flow->has_ended && !flow->bytes.len && !flow->is_closed) {
		shutdown(to_fd, SHUT_WR);
		flow->is_closed = true;
	}
}

static int carry(struct stream *stream, struct error *err)
{
	struct flow *up = &stream->up, *down = &stream->down;

	while (!up->is_closed || !down->is_closed) {
		int remote = exchange_with_daemon(stream), local = exchange_locally(stream);
		struct pollfd fds[] = {
			wanted_of(stream->daemon_fd,
				  !down->has_ended && down->bytes.len < PIECE_SIZE, up->bytes.len),
			wanted_of(stream->local_fd, !up->has_ended && !up->bytes.len,
				  down->bytes.len),
		};

		if (local < 0)
			return 0;
		if (remote < 0)
			return error_set(err, 0, "a connection to the sandbox broke");
		close_if_done(up, stream->daemon_fd);
		close_if_done(down, stream->local_fd);
		if (!remote && !local && (fds[0].fd >= 0 || fds[1].fd >= 0))
			poll(fds, ARRAY_SIZE(fds), -1);
	}
	return 0;
}

int stream_join(const struct client *client, const char *path, int fd, struct error *err)
{
	struct stream stream = { .local_fd = fd };
	int result = connect_to_daemon(&stream, client, err) ?: switch_protocols(&stream, client, path, err) ?: carry(&stream, err);

	curl_easy_cleanup(stream.curl);
	buffer_free(&stream.up.bytes);
	buffer_free(&stream.down.bytes);
	return result;
}
