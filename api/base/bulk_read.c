#include "api/base/bulk_read.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <sys/socket.h>

#include "lib/base/macros.h"

#define LIBEVENT_READ_SIZE (4 * KIB)
#define BULK_SIZE (128 * KIB)

void bulk_read(struct bufferevent *socket)
{
	static char data[BULK_SIZE]; /* only the loop's thread comes here */
	struct evbuffer *input = bufferevent_get_input(socket);
	size_t waiting = evbuffer_get_length(input);

	if (waiting < LIBEVENT_READ_SIZE || waiting >= BULK_SIZE ||
	    bufferevent_openssl_get_ssl(socket))
		return;

	/* An end or an error is left for libevent's next read to find. */
	ssize_t len = recv(bufferevent_getfd(socket), data, sizeof(data), MSG_DONTWAIT);

	if (len <= 0)
		return;
	evbuffer_unfreeze(input, 0);
	evbuffer_add(input, data, len);
	evbuffer_freeze(input, 0);
}
