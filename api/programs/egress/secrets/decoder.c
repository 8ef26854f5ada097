#include "api/programs/egress/secrets/decoder.h"

#include <brotli/decode.h>
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>
#include <zstd.h>

#include "lib/base/alloc.h"

/* With a header of either gzip or zlib. */
#define ZLIB_ANY_HEADER (MAX_WBITS + 32)
/* RFC 9659 */
#define ZSTD_WINDOW_BITS 23

/* It has one of the three. */
struct decoder {
	z_stream *zlib;
	BrotliDecoderState *brotli;
	ZSTD_DCtx *zstd;
	bool is_complete;
};

/* What is left of the input, and of the room for the output. */
struct progress {
	const uint8_t *in;
	size_t in_left;
	uint8_t *out;
	size_t out_left;
};

struct decoder *decoder_new(const char *coding)
{
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->is_complete = true;
	if (strcasecmp(coding, "br") == 0 &&
	    (decoder->brotli = BrotliDecoderCreateInstance(NULL, NULL, NULL)))
		return decoder;
	if (strcasecmp(coding, "zstd") == 0 && (decoder->zstd = ZSTD_createDCtx())) {
		ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
		return decoder;
	}
	decoder->zlib = xcalloc(1, sizeof(z_stream));
	if ((strcasecmp(coding, "gzip") == 0 || strcasecmp(coding, "x-gzip") == 0 ||
	     strcasecmp(coding, "deflate") == 0) &&
	    inflateInit2(decoder->zlib, ZLIB_ANY_HEADER) == Z_OK)
		return decoder;
	decoder_free(decoder);
	return NULL;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->zlib)
		inflateEnd(decoder->zlib);
	if (decoder->brotli)
		BrotliDecoderDestroyInstance(decoder->brotli);
	ZSTD_freeDCtx(decoder->zstd);
	free(decoder->zlib);
	free(decoder);
}

/* Each gives 1 at the end of a frame, 0 within one, or -1. */

static int run_zlib(z_stream *stream, struct progress *now)
{
	stream->next_in = (Bytef *)now->in;
	stream->avail_in = now->in_left;
	stream->next_out = now->out;
	stream->avail_out = now->out_left;

	int status = inflate(stream, Z_SYNC_FLUSH);

	*now = (struct progress){ stream->next_in, stream->avail_in, stream->next_out,
				  stream->avail_out };
	if (status == Z_STREAM_END)
		return inflateReset(stream) == Z_OK ? 1 : -1;
	return status == Z_OK || status == Z_BUF_ERROR ? 0 : -1;
}

static int run_brotli(BrotliDecoderState *state, struct progress *now)
{
	BrotliDecoderResult result = BrotliDecoderDecompressStream(state, &now->in_left, &now->in,
								   &now->out_left, &now->out, NULL);

	if (result == BROTLI_DECODER_RESULT_SUCCESS)
		return now->in_left ? -1 : 1;
	return result == BROTLI_DECODER_RESULT_ERROR ? -1 : 0;
}

static int run_zstd(ZSTD_DCtx *context, struct progress *now)
{
	ZSTD_inBuffer in = { now->in, now->in_left, 0 };
	ZSTD_outBuffer out = { now->out, now->out_left, 0 };
	size_t wanted = ZSTD_decompressStream(context, &out, &in);

	*now = (struct progress){ now->in + in.pos, in.size - in.pos, now->out + out.pos,
				  out.size - out.pos };
	return ZSTD_isError(wanted) ? -1 : wanted == 0;
}

bool decoder_run(struct decoder *decoder, struct buffer *input, size_t max, struct buffer *out)
{
	struct progress now = { (const uint8_t *)buffer_text(input), input->len,
				(uint8_t *)buffer_reserve(out, max), max };
	int status = 0;

	while (now.out_left && (now.in_left || !decoder->is_complete)) {
		size_t before = now.in_left + now.out_left;

		status = decoder->zlib	   ? run_zlib(decoder->zlib, &now)
			 : decoder->brotli ? run_brotli(decoder->brotli, &now)
					   : run_zstd(decoder->zstd, &now);
		decoder->is_complete = status == 1;
		if (status < 0 || now.in_left + now.out_left == before)
			break;
	}
	buffer_consume(input, input->len - now.in_left);
	buffer_commit(out, max - now.out_left);
	return status >= 0 && (!now.in_left || !now.out_left);
}

bool decoder_is_complete(const struct decoder *decoder)
{
	return decoder->is_complete;
}

size_t decoder_memory(const struct decoder *decoder)
{
	if (!decoder)
		return 0;
	return decoder->brotli ? 16 * MIB : decoder->zstd ? BIT(ZSTD_WINDOW_BITS) : 64 * KIB;
}
