#include "tests/fuzz/http_client.h"

#include "lib/base/fields.h"

bool input_next_piece(struct input *input, struct input *piece)
{
	if (!input->len)
		return false;

	const uint8_t *end = memchr(input->data, *PIECE_END, input->len);

	*piece = (struct input){ input->data, end ? (size_t)(end - input->data) : input->len };
	input->data += piece->len + !!end;
	input->len -= piece->len + !!end;
	return true;
}

void http_client_init(struct http_client *client, int fd)
{
	*client = (struct http_client){ .fd = fd };
	http_parser_init(&client->parser, HTTP_RESPONSE, SIZE_MAX);
}

struct buffer http_client_compose(struct http_client *client, struct input piece)
{
	const uint8_t *gap = memmem(piece.data, piece.len, "\n\n", 2);
	size_t head_len = gap ? (size_t)(gap - piece.data) : piece.len;
	struct buffer bytes = { 0 };

	buffer_append(&bytes, piece.data, head_len);
	if (gap) {
		buffer_printf(&bytes, "\r\nContent-Length: %zu\r\n\r\n", piece.len - head_len - 2);
		buffer_append(&bytes, gap + 2, piece.len - head_len - 2);
	}
	/* The middle of "HEAD" is in one piece, or is cut in two. */
	client->sent_head_request |= memmem(piece.data, piece.len, "EA", 2) ||
				     (piece.len && piece.data[piece.len - 1] == 'E');
	return bytes;
}

static void check_answer(const struct http_parser *answer)
{
	const char *line = buffer_text(&answer->body), *end = line + answer->body.len;
	const char *type = http_header(answer, "Content-Type") ?: "";

	if (!strstr(type, "json") || strstr(type, "connect+"))
		return;
	for (const char *newline; line < end; line = newline + 1) {
		require((newline = memchr(line, '\n', end - line)));

		autojson json_t *value = json_loadb(line, newline - line, JSON_ALLOW_NUL, NULL);

		require(value);
	}
}

bool http_client_read(struct http_client *client)
{
	static char data[256 * KIB];
	ssize_t len = read(client->fd, data, sizeof(data));
	enum http_step step = HTTP_NEEDS_MORE;

	if (len <= 0 || client->sent_head_request)
		return len > 0;
	for (size_t at = 0, used; at < (size_t)len || step == HTTP_HEAD_DONE; at += used) {
		step = http_parse(&client->parser, data + at, len - at, &used);
		require(step != HTTP_INVALID);
		if (step != HTTP_MESSAGE_DONE)
			continue;
		check_answer(&client->parser);
		client->answers++;
		http_parser_next(&client->parser, SIZE_MAX);
	}
	return true;
}

void http_client_close(struct http_client *client)
{
	close_fd(&client->fd);
	http_parser_free(&client->parser);
}
