#include "api/http/acceptor.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/base/loop.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"

/* So that a flood of connections leaves the loop time for those that it has. */
#define ACCEPTS_AT_ONCE 16

struct acceptor {
	struct event *readable, *retry;
	acceptor_callback *callback;
	void *context;
};

static void on_readable(evutil_socket_t listen_fd, short what, void *context)
{
	struct acceptor *acceptor = context;

	for (unsigned i = 0; i < ACCEPTS_AT_ONCE; i++) {
		struct sockaddr_storage peer = { 0 };
		int fd = accept4(listen_fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) },
				 SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd >= 0) {
			acceptor->callback(acceptor->context, fd, (struct sockaddr *)&peer);
			continue;
		}
		/* Trying again at once would spin. */
		if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
			log_line("accept a connection: %m");
			event_del(acceptor->readable);
			evtimer_add(acceptor->retry, &(struct timeval){ .tv_sec = 1 });
		}
		return;
	}
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
	event_add(((struct acceptor *)context)->readable, NULL);
}

struct acceptor *acceptor_new(int listen_fd, acceptor_callback *callback, void *context)
{
	struct acceptor *acceptor = xcalloc(1, sizeof(*acceptor));

	*acceptor = (struct acceptor){ event_new(loop_base(), listen_fd, EV_READ | EV_PERSIST,
						 on_readable, acceptor),
				       timer_new(on_retry, acceptor), callback, context };
	event_add(acceptor->readable, NULL);
	return acceptor;
}

void acceptor_free(struct acceptor *acceptor)
{
	int fd = event_get_fd(acceptor->readable);

	event_free(acceptor->readable);
	event_free(acceptor->retry);
	close(fd);
	free(acceptor);
}
