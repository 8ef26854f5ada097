/* A form must give the same files, however its bytes arrive. The first byte is the pieces' size. */
#include "api/front/e2b/multipart.h"
#include "lib/base/macros.h"
#include "tests/fuzz/fuzz.h"

static enum multipart_piece read_form(struct input rest, size_t piece_size, struct buffer *files)
{
	__attribute__((cleanup(multipart_free))) struct multipart parser;
	autobuffer struct buffer arrived = { 0 };

	require(multipart_init(&parser, "multipart/form-data; a=\";\"; boundary=\"b\""));
	buffer_append(&arrived, "\r\n", 2);
	for (;;) {
		enum multipart_piece piece = multipart_next(&parser, &arrived);
		size_t len = MIN(rest.len, piece_size);

		if (piece == MULTIPART_PART) {
			buffer_printf(files, "<%s>", buffer_text(&parser.filename));
		} else if (piece == MULTIPART_DATA) {
			buffer_append(files, arrived.data, parser.data_len);
			buffer_consume(&arrived, parser.data_len);
		} else if (piece == MULTIPART_NEEDS_MORE && len) {
			buffer_append(&arrived, rest.data, len);
			rest = (struct input){ rest.data + len, rest.len - len };
		} else if (piece != MULTIPART_PART_END) {
			return piece;
		}
	}
}

static void run(struct input *input)
{
	autobuffer struct buffer whole = { 0 }, pieced = { 0 };

	if (!input->len)
		return;

	struct input form = { input->data + 1, input->len - 1 };

	require(read_form(form, SIZE_MAX, &whole) == read_form(form, *input->data + 1, &pieced));
	require(whole.len == pieced.len &&
		memcmp(buffer_text(&whole), buffer_text(&pieced), whole.len) == 0);
}

static void make_seeds(void)
{
	seed_text("\1--b\r\nContent-Disposition: form-data; name=f; filename='a%22\\\\'\r\n\r\n"
		  "one\r\n--\r\n--b \r\ncontent-disposition: x; filename=c\r\n\r\n\r\n--b--\r\n");
	seed_finish();
}

FUZZ_TARGET("forms", run, make_seeds)
