/* Any head, as a visitor's and as a guest's. What the proxy writes for it must read one way only.
 */
#include "api/gateway/heads.h"
#include "api/gateway/access.h"
#include "api/http/headers.h"
#include "api/model/objects/rows.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "sbx_port_0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static bool parse_head(struct http_parser *parser, const void *data, size_t len)
{
	size_t used;

	return http_parse(parser, data, len, &used) == HTTP_HEAD_DONE;
}

static void pass_on_request(const struct http_parser *request)
{
	autobuffer struct buffer head = { 0 };
	struct http_parser again;
	size_t used;

	access_judge(request, TOKEN);
	head_put_request(&head, request, "198.51.100.1",
			 request->target.len % 2 ? "localhost:80" : NULL);
	require(strstr(head.data, "\r\n\r\n") == head.data + head.len - 4);
	http_parser_init(&again, HTTP_REQUEST, SIZE_MAX);
	if (http_parse(&again, head.data, head.len, &used) == HTTP_HEAD_DONE) {
		require(head_is_chunked(&again) == head_is_chunked(request));
		require(again.llhttp.content_length == request->llhttp.content_length);
		require(!http_header(&again, TOKEN_HEADER));
	}
	http_parser_free(&again);
}

static void run(struct input *input)
{
	autobuffer struct buffer lines = { 0 };
	struct http_parser parser;

	http_parser_init(&parser, HTTP_REQUEST, SIZE_MAX);
	if (parse_head(&parser, input->data, input->len) && !head_find_fault(&parser))
		pass_on_request(&parser);
	http_parser_free(&parser);

	http_parser_init(&parser, HTTP_RESPONSE, SIZE_MAX);
	parser.is_lenient = true;
	if (parse_head(&parser, input->data, input->len))
		head_put_answer(&lines, &parser, "localhost:80", "a.example");
	require(!strstr(buffer_text(&lines), "\r\n\r\n"));
	http_parser_free(&parser);
}

static const char *const seeds[] = {
	"GET /a?b=1&" PORT_TOKEN_PARAMETER "=" TOKEN " HTTP/1.1\r\nHost: a\r\nOrigin: https://a\r\n"
	"Cookie: a=1; " TOKEN_COOKIE "=" TOKEN "\r\n\r\n",
	"GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade, B\r\nUpgrade: websocket\r\nB: c\r\n\r\n",
	"PUT / HTTP/1.1\r\nHost: a\r\n" TOKEN_HEADER ": " TOKEN "\r\nContent-Length: 1\r\n\r\n",
	"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nX-Forwarded-For: b\r\n\r\n",
	"HTTP/1.1 200 OK\r\nSet-Cookie: a=1; Domain=b\r\nContent-Length: 1\r\nAlt-Svc: c\r\n\r\n",
	"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
};

static void make_seeds(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
		seed_text(seeds[i]);
		seed_finish();
	}
}

FUZZ_TARGET("heads", run, make_seeds, NULL)
