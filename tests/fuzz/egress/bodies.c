/* An answer's body, in pieces, of the kind that the first byte chooses. */
#include <zlib.h>

#include "api/programs/egress/secrets/answer_body.h"
#include "tests/fuzz/egress/secret.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/http_client.h"

#define OUTPUT_MAX MIB

static const struct kind {
	unsigned status;
	const char *type, *coding_header, *coding;
} kinds[] = {
	{ 200, "text/plain", "content-encoding", "identity" },
	{ 200, "image/png", "content-encoding", "identity" },
	{ 200, "text/plain", "content-encoding", "deflate" },
	{ 200, "text/plain", "content-encoding", "br" },
	{ 200, "text/plain", "content-encoding", "zstd" },
	{ 200, "application/grpc", "grpc-encoding", "deflate" },
	{ 101, "", "content-encoding", "identity" },
};

static bool feed(struct answer_body *body, struct input piece, struct buffer *out)
{
	bool is_sound = answer_body_feed(body, (const char *)piece.data, piece.len, out);

	while (is_sound && body->is_behind && out->len < OUTPUT_MAX)
		is_sound = answer_body_feed(body, NULL, 0, out);
	return is_sound && !body->is_behind;
}

static void run(struct input *input)
{
	autobuffer struct buffer out = { 0 }, whole = { 0 };
	struct header_list headers = { 0 };
	struct answer_body body = { 0 };
	struct input piece;
	bool is_sound = true;

	if (!input->len--)
		return;

	const struct kind *kind = &kinds[*input->data++ % ARRAY_SIZE(kinds)];
	struct needles *needles = needles_new();

	needles_add_secret(needles, VALUE, PLACEHOLDER);
	headers_set(&headers, "content-type", kind->type);
	headers_set(&headers, kind->coding_header, kind->coding);
	require(!answer_body_begin(&body, needles, kind->status, &headers));
	while (is_sound && input_next_piece(input, &piece)) {
		buffer_append(&whole, piece.data, piece.len);
		is_sound = feed(&body, piece, &out);
	}
	is_sound = is_sound && answer_body_end(&body, &out);
	/* A WebSocket's frame may have a length that spells the first letter. */
	require(kind->status == 101 || !memmem(buffer_text(&out), out.len, VALUE, strlen(VALUE)));
	require(!is_sound || kind != &kinds[1] || out.len == whole.len);
	answer_body_free(&body);
	headers_free(&headers);
	needles_release(needles);
}

static void make_seeds(void)
{
	uint8_t packed[128];
	uLongf len = sizeof(packed);

	require(compress(packed, &len, (const uint8_t *)VALUE VALUE, 2 * strlen(VALUE)) == Z_OK);
	for (uint8_t kind = 0; kind < 2; kind++) {
		seed_bytes(&kind, 1);
		seed_literal("a sk-01234" PIECE_END "56789/abcdefghijklmn" VALUE
			     " c2stMDEyMzQ1Njc4OS9hYmNkZWZnaGlqa2xt");
		seed_finish();
	}
	seed_literal("\2");
	seed_bytes(packed, len);
	seed_finish();
	seed_literal("\3\217\15\200" VALUE "\3");
	seed_finish();
	seed_literal("\4\50\265\57\375\40\34\341\0\0" VALUE);
	seed_finish();
	seed_literal("\5\0\0\0\0\34" VALUE "\1\0\0\0");
	seed_bytes(&(uint8_t){ len }, 1);
	seed_bytes(packed, len);
	seed_finish();
	seed_literal("\6\1\3sk-\211\34" VALUE "\200\176\0\34" PIECE_END VALUE);
	seed_finish();
}

FUZZ_TARGET("bodies", run, make_seeds, NULL)
