#include "api/http/tls_socket.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <stddef.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/base/loop.h"

struct bufferevent *socket_new_tls(int fd, SSL_CTX *context)
{
	SSL *session = context ? SSL_new(context) : NULL;

	if (!session) {
		close(fd);
		return NULL;
	}
	return bufferevent_openssl_socket_new(loop_base(), fd, session, BUFFEREVENT_SSL_ACCEPTING,
					      BEV_OPT_CLOSE_ON_FREE);
}

bool socket_is_tls(struct bufferevent *socket)
{
	return bufferevent_openssl_get_ssl(socket);
}

void socket_end_output(struct bufferevent *socket)
{
	if (socket_is_tls(socket)) {
		SSL_shutdown(bufferevent_openssl_get_ssl(socket));
		ERR_clear_error();
	}
	shutdown(bufferevent_getfd(socket), SHUT_WR);
}

void socket_send_now(struct bufferevent *socket)
{
	struct evbuffer *output = bufferevent_get_output(socket);

	if (socket_is_tls(socket))
		return;
	/* The write event is still pending, and reports the drained buffer or the failure. */
	evbuffer_unfreeze(output, true);
	evbuffer_write(output, bufferevent_getfd(socket));
	evbuffer_freeze(output, true);
}

void socket_allow_half_close(struct bufferevent *socket)
{
	if (socket_is_tls(socket))
		SSL_set_options(bufferevent_openssl_get_ssl(socket), SSL_OP_IGNORE_UNEXPECTED_EOF);
}
