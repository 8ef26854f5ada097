/* multipart/form-data as a stream, in bounded memory. */
#pragma once

#include "lib/base/buffer.h"
#include <stdbool.h>

/* What has been found at the front of the input. */
enum multipart_piece {
	MULTIPART_NEEDS_MORE,
	MULTIPART_PART, /* its headers, which are consumed */
	MULTIPART_DATA, /* some of its bytes, for the caller to consume */
	MULTIPART_PART_END,
	MULTIPART_END,
	MULTIPART_INVALID,
};

struct multipart {
	char delimiter[sizeof("\r\n--") + 70];
	enum {
		BEFORE_PARTS,
		AFTER_DELIMITER,
		IN_PART
	} place;
	struct buffer filename; /* of the latest part; empty if it has none */
	size_t data_len;
};

/* False if the type has no boundary. The input must then begin with CR LF, and go on with the body.
 */
bool multipart_init(struct multipart *parser, const char *content_type);
enum multipart_piece multipart_next(struct multipart *parser, struct buffer *input);
void multipart_free(struct multipart *parser);
