/* One of a connection's two sockets, with or without TLS. Nothing here blocks. */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

/* No more is read, or made to be written, while this much waits. */
#define LEG_HIGH (64 * KIB)

struct leg {
	int fd; /* or -1 */
	SSL *tls;
	struct event *event;
	void (*wake)(void *context);
	void *context;

	struct buffer in, out;
	bool may_read, may_write; /* as far as the last try has shown */
	bool has_ended;		  /* it sends no more */
	bool is_shut;		  /* it gets no more */
	bool has_failed;
	bool has_unsent_records; /* in OpenSSL's buffer, beyond what out has */
	bool has_said_goodbye;	 /* with TLS's alert */
	int reads_left;		 /* of the socket, within one call into OpenSSL */
};

/* Takes fd over. wake is called whenever there may be more to do. */
void leg_open(struct leg *leg, int fd, void (*wake)(void *context), void *context);
/* With is_abrupt the peer gets a reset, and so cannot take what it has for complete. */
void leg_close(struct leg *leg, bool is_abrupt);

/* These give whether anything has changed. The last waits until all is written. */
bool leg_fill(struct leg *leg);
bool leg_flush(struct leg *leg);
bool leg_shut(struct leg *leg);

/* Which may be NULL. */
void leg_take_tls(struct leg *leg, SSL *tls);
/* For one that has it. Gives 1 once that is done, 0, or -1. */
int leg_shake_hands(struct leg *leg);
/* Frees its buffers if they are empty. */
void leg_trim(struct leg *leg);
/* Ours and the kernel's. */
size_t leg_memory(const struct leg *leg);

static inline bool leg_is_congested(const struct leg *leg)
{
	return leg->out.len >= LEG_HIGH;
}
