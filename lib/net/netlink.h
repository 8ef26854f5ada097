/* Netlink requests, on a plain buffer. The agent is static, and libmnl comes only as a shared
 * library. */
#pragma once

#include <linux/netlink.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

/* These give a position for netlink_end and netlink_end_nest. header follows netlink's own. */
size_t netlink_begin(struct buffer *out, uint16_t type, uint16_t flags, const void *header,
		     size_t len);
void netlink_end(struct buffer *out, size_t message);
size_t netlink_begin_nest(struct buffer *out, uint16_t type);
void netlink_end_nest(struct buffer *out, size_t nest);

void netlink_put(struct buffer *out, uint16_t type, const void *data, size_t len);
void netlink_put_u32(struct buffer *out, uint16_t type, uint32_t value);
void netlink_put_text(struct buffer *out, uint16_t type, const char *text);

typedef void netlink_reader(void *context, const struct nlmsghdr *message);

int netlink_open(int protocol);
/*
 * Sends the messages, empties the buffer, and gives each answer to reader, which may be NULL. The
 * kernel carries out every message; the first that fails is -1 with errno.
 */
int netlink_exchange(int fd, struct buffer *messages, netlink_reader *reader, void *context);
/* The second half of that alone: all that has arrived. */
int netlink_drain(int fd, netlink_reader *reader, void *context);

/* One attribute's payload, or a message's attributes. data is NULL if there is none. */
struct netlink_span {
	const char *data;
	size_t len;
};

struct netlink_span netlink_attributes(const struct nlmsghdr *message, size_t header_len);
struct netlink_span netlink_find(struct netlink_span attributes, uint16_t type);
/* "" and 0 for one that is missing. */
const char *netlink_text(struct netlink_span payload);
uint32_t netlink_u32(struct netlink_span payload);
