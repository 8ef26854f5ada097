/*
 * A connection between two nodes. It is TLS 1.3 with a key that follows from the cluster's and from
 * the id of the node that is called, so each side knows that the other is a node, and no
 * certificate has to be kept. It carries one call at a time, as frames: a type, a length of 4
 * bytes, and bytes.
 */
#pragma once

#include <event2/bufferevent.h>

#include "api/core/core.h"

/* A node takes each version from this one's on, and leaves out fields that it does not know. */
#define LINK_VERSION 1
#define LINK_OUTPUT_HIGH (256 * KIB)
#define LINK_PING_SECONDS 5

enum link_frame {
	/* From the node that asks. After the last, the link carries a client's own bytes. */
	LINK_CALL = 'C',
	LINK_BODY = 'B',
	LINK_BODY_END = 'Z',
	LINK_CLIENT = 'H',
	/* From the other. The last four end a call, and after LINK_JOIN come the stream's bytes. */
	LINK_PING = 'P',
	LINK_NOTE = 'N',
	LINK_SEND_BODY = 'S',
	LINK_DATA = 'D',
	LINK_GIVE = 'G',
	LINK_END = 'E',
	LINK_FAIL = 'F',
	LINK_JOIN = 'J',
};

/* One that is idle, or a new one that may be written to at once; or NULL. */
struct bufferevent *link_open(const struct member *member, struct error *err);
/* Whether anything that was written can have reached the other node. */
bool link_is_established(struct bufferevent *link);
/* For one whose call is over. */
void link_keep(struct bufferevent *link, const char *node_id);
/* Takes fd over. Or NULL. */
struct bufferevent *link_accept(int fd, const char *own_id);

void link_send(struct bufferevent *link, enum link_frame type, const void *data, size_t len);
/* Takes value over. */
void link_send_json(struct bufferevent *link, enum link_frame type, json_t *value);
/* Gives the frame's type, or 0 if none is whole yet. */
int link_receive(struct bufferevent *link, struct buffer *payload);
/* Or NULL. */
json_t *link_parse(const struct buffer *payload);
bool link_is_congested(struct bufferevent *link);
/* Enables reading, and has its callback look at what is buffered. */
void link_read_on(struct bufferevent *link);
