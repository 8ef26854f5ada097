#include "api/http/headers.h"

#include <string.h>

#include "lib/proto/url.h"

bool head_next_item(const char **rest, char separator, struct buffer *item)
{
	if (!*rest)
		return false;
	const char *start = *rest + strspn(*rest, " \t"), *end = strchrnul(start, separator);

	*rest = *end ? end + 1 : NULL;
	while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
		end--;
	buffer_consume(item, item->len);
	buffer_append(item, start, end - start);
	return true;
}

bool head_lists(const char *list, const char *word)
{
	autobuffer struct buffer item = { 0 };

	if (list && strnlen(list, HEAD_LIST_MAX) == HEAD_LIST_MAX)
		return false;
	while (head_next_item(&list, ',', &item))
		if (strcasecmp(buffer_text(&item), word) == 0)
			return true;
	return false;
}

bool head_is_chunked(const struct http_parser *message)
{
	return message->llhttp.flags & F_CHUNKED;
}

bool head_asks_for_websocket(const struct http_parser *request)
{
	return request->llhttp.method == HTTP_GET && !head_is_chunked(request) &&
	       !request->llhttp.content_length &&
	       head_lists(http_header(request, "Upgrade"), "websocket") &&
	       head_lists(http_header(request, "Connection"), "upgrade");
}

const char *head_bearer(const struct http_parser *request)
{
	const char *header = http_header(request, "Authorization") ?: "";

	return strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0 ? header + strlen("Bearer ")
								      : "";
}

bool query_next(const char **rest, struct buffer *name, struct buffer *value)
{
	if (!*rest || !**rest)
		return false;
	const char *start = *rest + 1, *sign = start + strcspn(start, "=&");
	const char *after = sign + (*sign == '=');

	*rest = strchrnul(sign, '&');
	buffer_consume(name, name->len);
	buffer_consume(value, value->len);
	url_unescape(name, start, sign - start, true);
	url_unescape(value, after, *rest - after, true);
	return true;
}
