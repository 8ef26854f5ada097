/* Joins two sockets. Each pushes back on the other, and either may close its sending half alone. */
#pragma once

#include <event2/bufferevent.h>
#include <stdbool.h>

struct splice;

/* Takes both over, with what they have buffered. on_end is called from the loop, and frees it. */
struct splice *splice_new(struct bufferevent *a, struct bufferevent *b,
			  void (*on_end)(void *context), void *context);
/* Whether a has been sent all that it will get. */
bool splice_has_shut_first(const struct splice *splice);
void splice_free(struct splice *splice);
