/* Percent-encoding, by libevent: link with -levent_extra. A program with libcurl uses its own. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* Appends bytes, with all but the unreserved characters of RFC 3986 escaped. */
void url_escape(struct buffer *out, const char *bytes, size_t len);
/* Appends what text stands for. A '%' that starts no escape stands for itself, as in browsers. */
void url_unescape(struct buffer *out, const char *text, size_t len, bool plus_is_space);
