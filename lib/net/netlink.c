#include "lib/net/netlink.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

#define RECEIVE_SIZE (32 * KIB)

static void append_padded(struct buffer *out, const void *data, size_t len)
{
	buffer_append(out, data, len);
	buffer_append(out, "\0\0\0", NLMSG_ALIGN(len) - len);
}

size_t netlink_begin(struct buffer *out, uint16_t type, uint16_t flags, const void *header,
		     size_t len)
{
	struct nlmsghdr start = { .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags };
	size_t message = out->len;

	buffer_append(out, &start, sizeof(start));
	append_padded(out, header, len);
	return message;
}

void netlink_end(struct buffer *out, size_t message)
{
	memcpy(out->data + message, &(uint32_t){ out->len - message }, sizeof(uint32_t));
}

size_t netlink_begin_nest(struct buffer *out, uint16_t type)
{
	size_t nest = out->len;

	buffer_append(out, &(struct nlattr){ 0, type | NLA_F_NESTED }, NLA_HDRLEN);
	return nest;
}

void netlink_end_nest(struct buffer *out, size_t nest)
{
	memcpy(out->data + nest, &(uint16_t){ out->len - nest }, sizeof(uint16_t));
}

void netlink_put(struct buffer *out, uint16_t type, const void *data, size_t len)
{
	buffer_append(out, &(struct nlattr){ NLA_HDRLEN + len, type }, NLA_HDRLEN);
	append_padded(out, data, len);
}

void netlink_put_u32(struct buffer *out, uint16_t type, uint32_t value)
{
	netlink_put(out, type, &value, sizeof(value));
}

void netlink_put_text(struct buffer *out, uint16_t type, const char *text)
{
	netlink_put(out, type, text, strlen(text) + 1);
}

int netlink_open(int protocol)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
}

/* The kernel answers within send, and makes each further part of a dump within recv. */
int netlink_drain(int fd, netlink_reader *reader, void *context)
{
	autofree void *data = xrealloc(NULL, RECEIVE_SIZE);
	int code = 0;

	for (ssize_t len;
	     (len = recv(fd, data, RECEIVE_SIZE, 0)) > 0 || (len < 0 && errno == ENOBUFS);) {
		code = code ?: len < 0 ? ENOBUFS : 0;
		for (const struct nlmsghdr *message = data; NLMSG_OK(message, len);
		     message = NLMSG_NEXT(message, len)) {
			if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
				code = code ?: -*(const int *)NLMSG_DATA(message);
			else if (reader)
				reader(context, message);
		}
	}
	errno = code;
	return code ? -1 : 0;
}

int netlink_exchange(int fd, struct buffer *messages, netlink_reader *reader, void *context)
{
	ssize_t sent = messages->len ? send(fd, messages->data, messages->len, 0) : 0;

	buffer_consume(messages, messages->len);
	return sent <= 0 ? sent : netlink_drain(fd, reader, context);
}

struct netlink_span netlink_attributes(const struct nlmsghdr *message, size_t header_len)
{
	size_t start = MIN(NLMSG_SPACE(header_len), message->nlmsg_len);

	return (struct netlink_span){ (const char *)message + start, message->nlmsg_len - start };
}

struct netlink_span netlink_find(struct netlink_span attributes, uint16_t type)
{
	struct nlattr attribute;

	for (size_t at = 0; at + NLA_HDRLEN <= attributes.len; at += NLA_ALIGN(attribute.nla_len)) {
		memcpy(&attribute, attributes.data + at, sizeof(attribute));
		if (attribute.nla_len < NLA_HDRLEN || attribute.nla_len > attributes.len - at)
			break;
		if ((attribute.nla_type & NLA_TYPE_MASK) == type)
			return (struct netlink_span){ attributes.data + at + NLA_HDRLEN,
						      attribute.nla_len - NLA_HDRLEN };
	}
	return (struct netlink_span){ 0 };
}

const char *netlink_text(struct netlink_span payload)
{
	return payload.len && memchr(payload.data, '\0', payload.len) ? payload.data : "";
}

uint32_t netlink_u32(struct netlink_span payload)
{
	uint32_t value = 0;

	if (payload.len == sizeof(value))
		memcpy(&value, payload.data, sizeof(value));
	return value;
}
