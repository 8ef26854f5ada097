#include "api/gateway/heads.h"

#include <inttypes.h>

#include "api/http/headers.h"
#include "api/model/objects/rows.h"

/* They concern one connection, or say where a message ends. */
static const char *const hop_headers[] = { "Connection",
					   "Keep-Alive",
					   "Proxy-Connection",
					   "Proxy-Authorization",
					   "Proxy-Authenticate",
					   "TE",
					   "Trailer",
					   "Transfer-Encoding",
					   "Upgrade",
					   "Content-Length",
					   NULL };
static const char *const own_request_headers[] = { TOKEN_HEADER, "Expect", "Forwarded", "X-Real-IP",
						   NULL };
/* A guest speaks for its own host name, and not for the port or the domain that it shares. */
static const char *const own_answer_headers[] = { "Alt-Svc", NULL };

static const char *const page_headers[] = { "Origin", "Referer", NULL };

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcasecmp(*names, name) != 0)
		names++;
	return *names;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_secret_after(const char *text, const char *prefix)
{
	for (; (text = strstr(text, prefix)); text++)
		if (strspn(text + strlen(prefix), "abcdefghijklmnopqrstuvwxyz0123456789_") >=
		    KEY_DIGITS)
			return true;
	return false;
}

static bool has_secret(const char *text)
{
	return has_secret_after(text, KEY_PREFIX) || has_secret_after(text, E2B_KEY_PREFIX);
}

static unsigned count_headers(const struct http_parser *message, const char *wanted)
{
	unsigned count = 0;

	for (const char *name = NULL, *value; http_next_header(message, &name, &value);)
		count += strcasecmp(name, wanted) == 0;
	return count;
}

static bool has_plain_coding(const struct http_parser *message)
{
	const char *coding = http_header(message, "Transfer-Encoding");

	return !coding ||
	       (count_headers(message, "Transfer-Encoding") == 1 && !strchr(coding, ',') &&
		message->llhttp.http_minor > 0 && !http_header(message, "Content-Length"));
}

const char *head_find_fault(const struct http_parser *request)
{
	const char *target = buffer_text(&request->target);
	autofree char *path = xstrndup(target, strcspn(target, "?"));

	if (request->llhttp.method == HTTP_CONNECT || *target != '/')
		return "the target must be a path";
	if (count_headers(request, "Host") != 1)
		return "there must be one Host header";
	if (strlen(http_header(request, "Connection") ?: "") >= HEAD_LIST_MAX)
		return "the Connection header is too long";
	if (!has_plain_coding(request))
		return "Transfer-Encoding must be chunked alone, with HTTP/1.1 and no "
		       "Content-Length";
	for (const char *name = NULL, *value; http_next_header(request, &name, &value);)
		if (!text_is_name(name, HTTP_HEAD_MAX, "!#$%&'*+-.^_`|~"))
			return "a header's name has a character that is not allowed";
	if (has_secret(path))
		return "the path holds a token; give that as ?" PORT_TOKEN_PARAMETER "=";
	return NULL;
}

void head_put_target(struct buffer *out, const char *target)
{
	const char *query = strchr(target, '?'), *separator = "?";
	autobuffer struct buffer item = { 0 };

	buffer_append(out, target, strcspn(target, "?"));
	for (const char *rest = query ? query + 1 : NULL; head_next_item(&rest, '&', &item);) {
		if (text_after(buffer_text(&item), PORT_TOKEN_PARAMETER "=") ||
		    has_secret(buffer_text(&item)))
			continue;
		buffer_printf(out, "%s%s", separator, buffer_text(&item));
		separator = "&";
	}
}

static void put_header(struct buffer *out, const char *name, const char *value)
{
	if (strpbrk(value, "\r\n") || strpbrk(name, "\r\n :"))
		return;
	buffer_append(out, name, strlen(name));
	buffer_append(out, ": ", 2);
	buffer_append(out, value, strlen(value));
	buffer_append(out, "\r\n", 2);
}

static void put_others_cookies(struct buffer *out, const char *cookies)
{
	autobuffer struct buffer item = { 0 }, kept = { 0 };

	while (head_next_item(&cookies, ';', &item))
		if (item.len && !strcasestr(item.data, TOKEN_COOKIE) && !has_secret(item.data))
			buffer_printf(&kept, "%s%s", kept.len ? "; " : "", item.data);
	if (kept.len)
		put_header(out, "Cookie", kept.data);
}

static void put_length(struct buffer *out, const struct http_parser *message)
{
	if (message->llhttp.flags & F_CONTENT_LENGTH)
		buffer_printf(out, "Content-Length: %" PRIu64 "\r\n",
			      message->llhttp.content_length);
}

/* Some servers read '_' in a name as '-'. */
static bool claims_forwarding(const char *name)
{
	return (starts_with(name, "X-") || starts_with(name, "X_")) &&
	       starts_with(name + 2, "Forwarded");
}

/* A URL of another origin stays as it is, so that a server still sees a foreign page as one. */
static void put_moved_url(struct buffer *out, const char *name, const char *url, const char *from,
			  const char *to)
{
	const char *rest = text_after(url, from);
	autofree char *moved = rest && strchr("/?#", *rest) ? xasprintf("%s%s", to, rest) : NULL;

	put_header(out, name, moved ?: url);
}

void head_put_request(struct buffer *out, const struct http_parser *request, const char *peer,
		      const char *local_host)
{
	const char *connection = http_header(request, "Connection"),
		   *host = http_header(request, "Host");

	autofree char *origin = local_host ? xasprintf("https://%s", host) : NULL;
	autofree char *local_origin = local_host ? xasprintf("http://%s", local_host) : NULL;

	buffer_printf(out, "%s ", http_method(request));
	head_put_target(out, buffer_text(&request->target));
	buffer_printf(out, " HTTP/1.1\r\n");
	put_header(out, "Host", local_host ?: host);
	for (const char *name = NULL, *value; http_next_header(request, &name, &value);) {
		if (value == host || is_among(name, hop_headers) ||
		    is_among(name, own_request_headers) || claims_forwarding(name) ||
		    head_lists(connection, name))
			continue;
		if (strcasecmp(name, "Cookie") == 0)
			put_others_cookies(out, value);
		else if (has_secret(value) || has_secret(name))
			continue;
		else if (local_host && is_among(name, page_headers))
			put_moved_url(out, name, value, origin, local_origin);
		else
			put_header(out, name, value);
	}
	put_header(out, "X-Forwarded-For", peer);
	if (!local_host) {
		put_header(out, "X-Forwarded-Host", host);
		put_header(out, "X-Forwarded-Proto", "https");
	}
	put_length(out, request);
	if (head_is_chunked(request))
		put_header(out, "Transfer-Encoding", "chunked");
	if (head_asks_for_websocket(request))
		buffer_printf(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	buffer_append(out, "\r\n", 2);
}

/* With a domain, a cookie would go to other sandboxes' ports as well. */
static bool is_domain_attribute(const char *item)
{
	return starts_with(item, "Domain") && item[6 + strspn(item + 6, " \t")] == '=';
}

static void put_new_cookie(struct buffer *out, const char *value)
{
	const char *attributes = strchr(value, ';');
	autobuffer struct buffer item = { 0 }, kept = { 0 };

	buffer_append(&kept, value, strcspn(value, ";"));
	while (head_next_item(&attributes, ';', &item))
		if (item.len && !is_domain_attribute(item.data))
			buffer_printf(&kept, "; %s", item.data);
	if (!strcasestr(buffer_text(&kept), TOKEN_COOKIE))
		put_header(out, "Set-Cookie", buffer_text(&kept));
}

void head_put_answer(struct buffer *out, const struct http_parser *answer, const char *local_host,
		     const char *public_host)
{
	autofree char *origin = local_host ? xasprintf("https://%s", public_host) : NULL;
	autofree char *local_origin = local_host ? xasprintf("http://%s", local_host) : NULL;
	const char *connection = http_header(answer, "Connection");
	unsigned status = answer->llhttp.status_code;

	for (const char *name = NULL, *value; http_next_header(answer, &name, &value);) {
		if (is_among(name, hop_headers) || is_among(name, own_answer_headers) ||
		    head_lists(connection, name))
			continue;
		if (strcasecmp(name, "Set-Cookie") == 0)
			put_new_cookie(out, value);
		else if (local_host && strcasecmp(name, "Location") == 0)
			put_moved_url(out, name, value, local_origin, origin);
		else
			put_header(out, name, value);
	}
	if (status == 101)
		buffer_printf(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	else if (status != 204 && !head_is_chunked(answer))
		put_length(out, answer);
}
