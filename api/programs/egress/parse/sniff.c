#include "api/programs/egress/parse/sniff.h"

#include <stdio.h>

#include "lib/base/text.h"

/* RFC 8446, sections 4.1.2 and 5.1; RFC 6066, section 3; RFC 7301, section 3.1 */
#define RECORD_HANDSHAKE 22
#define RECORD_HEADER_SIZE 5
#define CLIENT_HELLO 1
#define HANDSHAKE_HEADER_SIZE 4
#define VERSION_AND_RANDOM_SIZE 34
#define EXTENSION_SERVER_NAME 0
#define EXTENSION_ALPN 16

#define HTTP2_PREFACE "PRI * HTTP/2.0\r\n"
#define METHOD_MAX 24

/* What is left to read. Once a read has gone past the end, all later ones give nothing. */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool has_overrun;
};

static struct cursor take(struct cursor *from, size_t len)
{
	struct cursor part = { from->at, len, false };

	if ((from->has_overrun |= len > from->left))
		return (struct cursor){ from->at, 0, true };
	from->at += len;
	from->left -= len;
	return part;
}

static size_t take_number(struct cursor *from, size_t size)
{
	struct cursor bytes = take(from, size);
	size_t number = 0;

	for (size_t i = 0; i < bytes.left; i++)
		number = number << 8 | bytes.at[i];
	return number;
}

static struct cursor take_vector(struct cursor *from, size_t length_size)
{
	return take(from, take_number(from, length_size));
}

static bool is_used_up(const struct cursor *cursor)
{
	return !cursor->left && !cursor->has_overrun;
}

static bool equals(struct cursor bytes, const char *text)
{
	return bytes.left == strlen(text) && memcmp(bytes.at, text, bytes.left) == 0;
}

bool sniff_authority(const char *text, size_t len, char name[DNS_NAME_MAX + 1], uint16_t *port)
{
	struct error ignored;
	struct place place;

	if (len >= PLACE_TEXT_SIZE || memchr(text, '\0', len) || memchr(text, '/', len) ||
	    memchr(text, '*', len) || place_parse(text, len, &place, &ignored) < 0 ||
	    place.port != place.last_port)
		return false;
	snprintf(name, DNS_NAME_MAX + 1, "%.253s",
		 *place.name ? place.name : cidr_text(&place.range));
	*port = place.port;
	return true;
}

/* With a second name, a server might go by another than we do. */
static bool read_server_name(struct cursor data, struct sniffed *found)
{
	struct cursor list = take_vector(&data, 2);
	bool is_host_name = take_number(&list, 1) == 0;
	struct cursor name = take_vector(&list, 2);
	uint16_t port;

	return !*found->name && is_host_name && is_used_up(&data) && is_used_up(&list) &&
	       sniff_authority((const char *)name.at, name.left, found->name, &port) && !port;
}

static void read_protocols(struct cursor data, struct sniffed *found)
{
	for (struct cursor list = take_vector(&data, 2); list.left && !list.has_overrun;) {
		struct cursor name = take_vector(&list, 1);

		found->offers_http1 |= equals(name, "http/1.1");
		found->offers_http2 |= equals(name, "h2");
	}
}

static bool read_hello(struct cursor hello, struct sniffed *found)
{
	take(&hello, VERSION_AND_RANDOM_SIZE);
	take_vector(&hello, 1); /* the session */
	take_vector(&hello, 2); /* ciphers */
	take_vector(&hello, 1); /* compression */
	if (is_used_up(&hello))
		return true;

	struct cursor extensions = take_vector(&hello, 2);

	while (extensions.left && !extensions.has_overrun) {
		size_t type = take_number(&extensions, 2);
		struct cursor data = take_vector(&extensions, 2);

		if (type == EXTENSION_SERVER_NAME && !read_server_name(data, found))
			return false;
		if (type == EXTENSION_ALPN)
			read_protocols(data, found);
	}
	return is_used_up(&hello) && is_used_up(&extensions);
}

/* The message may be spread over any number of records. */
static enum protocol sniff_tls(struct cursor records, struct sniffed *found)
{
	autobuffer struct buffer joined = { 0 };

	while (records.left >= RECORD_HEADER_SIZE) {
		bool is_handshake = take_number(&records, 1) == RECORD_HANDSHAKE;

		take(&records, 2); /* the version */

		struct cursor fragment = take_vector(&records, 2);

		if (!is_handshake || (!fragment.left && !fragment.has_overrun))
			return PROTOCOL_BROKEN_TLS;
		if (fragment.has_overrun)
			break;
		buffer_append(&joined, fragment.at, fragment.left);

		struct cursor message = { (const uint8_t *)joined.data, joined.len, false };
		bool is_hello = take_number(&message, 1) == CLIENT_HELLO;
		size_t len = take_number(&message, 3);
		struct cursor hello = take(&message, len);

		if (!is_hello || len > SNIFF_MAX)
			return PROTOCOL_BROKEN_TLS;
		if (!message.has_overrun)
			return !message.left && read_hello(hello, found) ? PROTOCOL_TLS
									 : PROTOCOL_BROKEN_TLS;
	}
	return PROTOCOL_UNDECIDED;
}

/* This is only a first look. Where the name matters, each request is then parsed and held to it. */
static enum protocol sniff_http(const char *text, size_t len, struct sniffed *found)
{
	size_t method_len = 0;
	uint16_t port;

	/* RFC 9112, section 2.2 */
	for (; len && (*text == '\r' || *text == '\n'); len--)
		text++;

	while (method_len < MIN(len, METHOD_MAX) &&
	       ((text[method_len] >= 'A' && text[method_len] <= 'Z') || text[method_len] == '-'))
		method_len++;
	if (method_len < len && (!method_len || text[method_len] != ' '))
		return PROTOCOL_OTHER;
	if (len >= strlen(HTTP2_PREFACE) && memcmp(text, HTTP2_PREFACE, strlen(HTTP2_PREFACE)) == 0)
		return PROTOCOL_HTTP2;
	for (const char *line = text, *end; (end = memchr(line, '\n', text + len - line));
	     line = end + 1) {
		if (line == text && !memmem(text, end - text, " HTTP/1.", strlen(" HTTP/1.")))
			return PROTOCOL_OTHER;
		if (end - line <= 1)
			return PROTOCOL_HTTP1;
		if (strncasecmp(line, "host:", strlen("host:")) != 0)
			continue;
		for (line += strlen("host:"); *line == ' ' || *line == '\t';)
			line++;
		while (end > line && (uint8_t)end[-1] <= ' ')
			end--;
		sniff_authority(line, end - line, found->name, &port);
		return PROTOCOL_HTTP1;
	}
	return PROTOCOL_UNDECIDED;
}

struct sniffed sniff(const uint8_t *data, size_t len)
{
	struct sniffed found = { 0 };
	bool is_tls = len && *data == RECORD_HANDSHAKE;

	found.protocol = is_tls ? sniff_tls((struct cursor){ data, len, false }, &found)
				: sniff_http((const char *)data, len, &found);
	if (!found.protocol && len >= SNIFF_MAX)
		found.protocol = is_tls ? PROTOCOL_BROKEN_TLS : PROTOCOL_HTTP1;
	if (found.protocol == PROTOCOL_BROKEN_TLS)
		*found.name = '\0';
	return found;
}
