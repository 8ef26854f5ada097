#include "api/programs/image/formats/decoder.h"

#define ZLIB_CONST
#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "api/programs/image/base/options.h"
#include "lib/base/alloc.h"

#define CHUNK_SIZE (128 * KIB)
#define GZIP_ONLY 16 /* added to zlib's window bits */
#define WINDOW_TOO_LARGE "needs over 1 GiB of memory to expand; compress it with a smaller window"

enum encoding {
	PLAIN,
	GZIP,
	ZSTD,
	XZ
};

struct decoder {
	struct span span;
	struct report *report;
	enum encoding encoding;
	uint64_t read_at;
	const uint8_t *pending; /* the part of input that is not decoded yet */
	size_t pending_len;
	bool at_boundary; /* between members or frames, where the data may end */
	z_stream gzip;
	ZSTD_DStream *zstd;
	lzma_stream xz;
	uint8_t *input;
	uint8_t *output;
};

static bool starts_with(const struct decoder *d, const char *magic, size_t len)
{
	return d->pending_len >= len && memcmp(d->pending, magic, len) == 0;
}

static enum encoding detect_encoding(const struct decoder *d)
{
	bool skippable_frame = d->pending_len >= 4 && (d->pending[0] & 0xf0) == 0x50 &&
			       memcmp(d->pending + 1, "\x2a\x4d\x18", 3) == 0;

	if (starts_with(d, "\x1f\x8b\x08", 3))
		return GZIP;
	if (starts_with(d, "\x28\xb5\x2f\xfd", 4) || skippable_frame)
		return ZSTD;
	return starts_with(d, "\xfd\x37zXZ\0", 6) ? XZ : PLAIN;
}

static void consume(struct decoder *d, size_t len)
{
	d->pending += len;
	d->pending_len -= len;
}

static int refill(struct decoder *d, struct error *err)
{
	if (d->pending_len || d->read_at == d->span.size)
		return 0;
	size_t len = MIN(CHUNK_SIZE, d->span.size - d->read_at);

	report_progress(d->report, d->read_at, d->span.size);
	if (span_read(&d->span, d->read_at, d->input, len, err) < 0)
		return -1;
	d->read_at += len;
	d->pending = d->input;
	d->pending_len = len;
	return 0;
}

static bool start_library(struct decoder *d)
{
	switch (d->encoding) {
	case GZIP:
		return inflateInit2(&d->gzip, MAX_WBITS + GZIP_ONLY) == Z_OK;
	case ZSTD:
		d->zstd = ZSTD_createDStream();
		return d->zstd && !ZSTD_isError(ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax,
								       WINDOW_LOG_MAX));
	case XZ:
		return lzma_stream_decoder(&d->xz, BIT(WINDOW_LOG_MAX), LZMA_CONCATENATED) ==
		       LZMA_OK;
	default:
		return true;
	}
}

struct decoder *decoder_open(const struct span *span, struct report *report, struct error *err)
{
	struct decoder *d = xcalloc(1, sizeof(*d));

	d->span = *span;
	d->report = report;
	d->pending = d->input = xrealloc(NULL, CHUNK_SIZE);
	d->output = xrealloc(NULL, CHUNK_SIZE);
	if (refill(d, err) == 0) {
		d->encoding = detect_encoding(d);
		if (start_library(d))
			return d;
		error_set(err, 0, "no memory for a decompressor; free some and try again");
	}
	decoder_close(&d);
	return NULL;
}

bool decoder_is_plain(const struct decoder *decoder)
{
	return decoder->encoding == PLAIN;
}

static ssize_t step_gzip(struct decoder *d, struct error *err)
{
	if (d->at_boundary) {
		/* Writers that fill whole records leave zeroes after a member. */
		while (d->pending_len && !*d->pending)
			consume(d, 1);
		if (!d->pending_len)
			return 0;
		inflateReset(&d->gzip);
	}
	d->gzip.next_in = d->pending;
	d->gzip.avail_in = d->pending_len;
	d->gzip.next_out = d->output;
	d->gzip.avail_out = CHUNK_SIZE;

	int status = inflate(&d->gzip, Z_NO_FLUSH);

	if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
		return error_set(err, 0, "bad gzip data (%s); " REMEDY_DAMAGED,
				 d->gzip.msg ?: zError(status));
	consume(d, d->pending_len - d->gzip.avail_in);
	d->at_boundary = status == Z_STREAM_END;
	return CHUNK_SIZE - d->gzip.avail_out;
}

static ssize_t step_zstd(struct decoder *d, struct error *err)
{
	ZSTD_inBuffer in = { d->pending, d->pending_len, 0 };
	ZSTD_outBuffer out = { d->output, CHUNK_SIZE, 0 };
	size_t status = ZSTD_decompressStream(d->zstd, &out, &in);

	if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
		return error_set(err, 0, "the zstd data " WINDOW_TOO_LARGE);
	if (ZSTD_isError(status))
		return error_set(err, 0, "bad zstd data (%s); " REMEDY_DAMAGED,
				 ZSTD_getErrorName(status));
	consume(d, in.pos);
	d->at_boundary = status == 0;
	return out.pos;
}

static ssize_t step_xz(struct decoder *d, struct error *err)
{
	d->xz.next_in = d->pending;
	d->xz.avail_in = d->pending_len;
	d->xz.next_out = d->output;
	d->xz.avail_out = CHUNK_SIZE;

	lzma_ret status = lzma_code(&d->xz, d->pending_len ? LZMA_RUN : LZMA_FINISH);

	if (status == LZMA_MEMLIMIT_ERROR)
		return error_set(err, 0, "the xz data " WINDOW_TOO_LARGE);
	if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR)
		return error_set(err, 0, "bad xz data; " REMEDY_DAMAGED);
	consume(d, d->pending_len - d->xz.avail_in);
	d->at_boundary = status == LZMA_STREAM_END;
	return CHUNK_SIZE - d->xz.avail_out;
}

ssize_t decoder_read(struct decoder *decoder, const void **data, struct error *err)
{
	for (;;) {
		if (refill(decoder, err) < 0)
			return -1;
		ssize_t len = decoder->pending_len;
		bool input_ended = len == 0;

		if (decoder->encoding == PLAIN) {
			*data = decoder->pending;
			consume(decoder, len);
			return len;
		}
		if (input_ended && decoder->at_boundary)
			return 0;
		*data = decoder->output;
		len = decoder->encoding == GZIP	  ? step_gzip(decoder, err)
		      : decoder->encoding == ZSTD ? step_zstd(decoder, err)
						  : step_xz(decoder, err);
		if (len)
			return len;
		if (input_ended && !decoder->at_boundary)
			return error_set(err, 0, "the compressed data ends early; " REMEDY_DAMAGED);
	}
}

void decoder_close(struct decoder **decoder)
{
	struct decoder *d = *decoder;

	if (!d)
		return;
	inflateEnd(&d->gzip);
	ZSTD_freeDStream(d->zstd);
	lzma_end(&d->xz);
	free(d->input);
	free(d->output);
	free(d);
	*decoder = NULL;
}
