/* Joins two sockets. Each pushes back on the other, and either may close its sending half alone. */
#pragma once

#include <event2/bufferevent.h>

struct splice;

/* Takes both over, with what they have buffered. on_end is called from the loop, and frees it. */
struct splice *splice_new(struct bufferevent *a, struct bufferevent *b,
			  void (*on_end)(void *context), void *context);
void splice_free(struct splice *splice);
