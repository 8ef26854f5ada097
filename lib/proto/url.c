#include "lib/proto/url.h"

#include <event2/http.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

void url_escape(struct buffer *out, const char *bytes, size_t len)
{
	autofree char *text = evhttp_uriencode(bytes, len, false);

	if (!text)
		abort();
	buffer_append(out, text, strlen(text));
}

void url_unescape(struct buffer *out, const char *text, size_t len, bool plus_is_space)
{
	autofree char *terminated = xstrndup(text, len);
	size_t count;
	autofree char *bytes = evhttp_uridecode(terminated, plus_is_space, &count);

	if (!bytes)
		abort();
	buffer_append(out, bytes, count);
}
