#include "lib/proto/http.h"
#include "tests/unit/test.h"

#define BODY_MAX 64
#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

#define autoparser __attribute__((cleanup(http_parser_free)))

/* Feeds at most piece bytes at a time, and leaves *text after the message. */
static enum http_step feed(struct http_parser *parser, const char **text, size_t piece)
{
	enum http_step step;

	do {
		size_t used;

		step = http_parse(parser, *text, strnlen(*text, piece), &used);
		*text += used;
	} while (step == HTTP_HEAD_DONE || (step == HTTP_NEEDS_MORE && **text));
	return step;
}

static void expect_refusal(const char *request, unsigned status)
{
	static const size_t pieces[] = { 1, 7, 1000000 };

	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		autoparser struct http_parser parser;
		const char *text = request;

		http_parser_init(&parser, HTTP_REQUEST, BODY_MAX);
		ck_assert_int_eq(feed(&parser, &text, pieces[i]), HTTP_INVALID);
		ck_assert_uint_eq(parser.error_status, status);
		text = POST "\r\n";
		ck_assert_int_eq(feed(&parser, &text, pieces[i]), HTTP_INVALID);
	}
}

TEST(pipelined_requests_may_arrive_in_any_pieces)
{
	for (size_t piece = 1; piece < 200; piece++) {
		const char *text =
			"PUT /a?b HTTP/1.1\r\nEmpty:\r\nContent-Length: 2\r\nX: y\r\n\r\nhi" CHUNKED
			"1\r\na\r\n2\r\nbc\r\n0\r\n\r\n"
			"GET / HTTP/1.1\r\nConnection: close\r\n\r\n";
		autoparser struct http_parser parser;

		http_parser_init(&parser, HTTP_REQUEST, BODY_MAX);
		ck_assert_int_eq(feed(&parser, &text, piece), HTTP_MESSAGE_DONE);
		ck_assert_str_eq(http_method(&parser), "PUT");
		ck_assert_str_eq(parser.target.data, "/a?b");
		ck_assert_str_eq(parser.body.data, "hi");
		ck_assert_pstr_eq(http_header(&parser, "x"), "y");
		ck_assert_pstr_eq(http_header(&parser, "empty"), "");
		ck_assert_ptr_null(http_header(&parser, "y"));
		ck_assert(parser.keeps_alive);
		http_parser_next(&parser, BODY_MAX);
		ck_assert_int_eq(feed(&parser, &text, piece), HTTP_MESSAGE_DONE);
		ck_assert_str_eq(parser.body.data, "abc");
		http_parser_next(&parser, BODY_MAX);
		ck_assert_int_eq(feed(&parser, &text, piece), HTTP_MESSAGE_DONE);
		ck_assert(!parser.keeps_alive);
	}
}

static const char *const ambiguous[] = {
	POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
	POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	POST "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n0\r\n\r\n",
	POST "Transfer-Encoding: chunked, gzip\r\n\r\n0\r\n\r\n",
	POST "Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n",
	POST "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n",
	POST "Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n",
	POST "Transfer-Encoding:\r\nContent-Length: 1\r\n\r\na",
	POST "Content-Length: -1\r\n\r\n",
	POST "Content-Length: +1\r\n\r\na",
	POST "Content-Length: 1 1\r\n\r\na",
	POST "Content-Length: 18446744073709551617\r\n\r\na",
	POST "A: b\nContent-Length: 1\r\n\r\na",
	POST "A: b\rContent-Length: 1\r\n\r\na",
	POST "A:\rxContent-Length: 1\r\n\r\na",
	POST " Content-Length: 1\r\n\r\na",
	POST ": b\r\n\r\n",
	"POST / HTTP/1.1\n\n",
	"GET /\r\n\r\n",
	CHUNKED "1\na\r\n0\r\n\r\n",
	CHUNKED "1\r\nabc0\r\n\r\n",
	CHUNKED "1;a\nb\r\na\r\n0\r\n\r\n",
	CHUNKED "1\rxa\r\n0\r\n\r\n",
	CHUNKED "10000000000000001\r\na\r\n0\r\n\r\n",
	CHUNKED "0\r\nAuthorization: a\r\n\r\n",
};

TEST_EACH(ambiguous_framing_is_refused, ARRAY_SIZE(ambiguous))
{
	expect_refusal(ambiguous[variant], 400);
}

TEST_EACH(head_over_the_limit_is_refused, 3)
{
	static const char *const starts[] = { "GET /", POST "A", POST "A: " };
	autobuffer struct buffer request = { 0 };

	buffer_printf(&request, "%s%0*d", starts[variant], (int)HTTP_HEAD_MAX, 0);
	expect_refusal(request.data, 431);
}

TEST(body_over_the_limit_is_refused_at_its_first_byte)
{
	expect_refusal(POST "Content-Length: 65\r\n\r\na", 413);
	expect_refusal(POST "Content-Length: 18446744073709551615\r\n\r\na", 413);
	expect_refusal(CHUNKED "1\r\na\r\n40\r\na", 413);
}

TEST(body_at_the_limit_is_accepted)
{
	autobuffer struct buffer request = { 0 };
	autoparser struct http_parser parser;

	buffer_printf(&request, POST "Content-Length: 64\r\n\r\n%064d", 0);
	http_parser_init(&parser, HTTP_REQUEST, BODY_MAX);
	ck_assert_int_eq(feed(&parser, &(const char *){ request.data }, 9), HTTP_MESSAGE_DONE);
}

TEST(upgrade_does_not_hide_a_body)
{
	const char *text =
		POST "Connection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nhi";
	autoparser struct http_parser parser;

	http_parser_init(&parser, HTTP_REQUEST, BODY_MAX);
	ck_assert_int_eq(feed(&parser, &text, 1000), HTTP_MESSAGE_DONE);
	ck_assert_str_eq(buffer_text(&parser.body), "hi");
}

TEST(pattern_matches_whole_segments)
{
	char params[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE], long_path[2 * HTTP_PARAM_SIZE];

	ck_assert(http_match("/a/{}/b/{}", "/a/one/b/two?three", params));
	ck_assert_str_eq(params[0], "one");
	ck_assert_str_eq(params[1], "two");
	ck_assert(!http_match("/a/{}", "/a/", params));
	ck_assert(!http_match("/a/{}", "/a/b/c", params));
	ck_assert(!http_match("/a", "/ab", params));
	ck_assert(!http_match("/ab", "/a", params));
	snprintf(long_path, sizeof(long_path), "/%0*d", HTTP_PARAM_SIZE, 0);
	ck_assert(!http_match("/{}", long_path, params));
}
