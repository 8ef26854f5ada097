/* sbx forward: each connection to a local port becomes one through the API, on a thread of its own.
 */

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"
#include "lib/net/endpoint.h"
#include "tools/cli/client/stream.h"
#include "tools/cli/commands/commands.h"

struct forward {
	struct client client;
	char *path;
	int fd;
};

static void *carry(void *context)
{
	autofree struct forward *forward = context;
	autoclose int fd = forward->fd;
	struct error err;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (stream_join(&forward->client, forward->path, fd, &err) < 0) {
		autofree char *message = printable_text(err.text);

		log_line("%s", message);
		/* A reset, so that no client takes it for an orderly end. */
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
	}
	return NULL;
}

/* LOCAL is a port, or an address and a port. */
static int parse(const char *text, struct endpoint *local, uint64_t *port, struct error *err)
{
	const char *last = strrchr(text, ':');
	autofree char *given = last ? xstrndup(text, last - text) : xstrdup(text);
	autofree char *whole = xasprintf("%s%s", strchr(given, ':') ? "" : "127.0.0.1:", given);

	if (text_to_number(last ? last + 1 : text, UINT16_MAX, port) && *port &&
	    endpoint_parse(whole, local, err) == 0 && !strchr(given, '-'))
		return 0;
	return error_set(err, 0, "\"%s\" is no port; write it like 5432, 15432:5432 or 0:5432",
			 text);
}

int command_forward(struct args *args, struct error *err)
{
	autojson json_t *sandbox = NULL;
	char shown[ENDPOINT_TEXT_SIZE];
	struct forward common;
	struct endpoint local;
	uint64_t port;

	if (parse(args->operands[1], &local, &port, err) < 0 ||
	    client_connect(&common.client, err) < 0 ||
	    !(sandbox =
		      client_ask_sandbox(&common.client, "GET", args->operands[0], "", NULL, err)))
		return -1;

	autoclose int listener = endpoint_listen(&local, err);

	if (listener < 0)
		return error_remedy(
			err, "choose another local port, as in 0:%" PRIu64 " for a free one", port);
	common.path = xasprintf("/v1/sandboxes/%s/ports/%" PRIu64 "/stream",
				text_field(sandbox, "id"), port);
	puts(endpoint_format(&local, shown));
	fflush(stdout);
	while (wait_for_fd(listener, POLLIN, UINT64_MAX) == 0) {
		pthread_t thread;

		if ((common.fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) < 0) {
			usleep(10000); /* it may be out of descriptors for a while */
			continue;
		}

		struct forward *forward = xcalloc(1, sizeof(*forward));

		*forward = common;
		if ((errno = pthread_create(&thread, NULL, carry, forward)))
			return error_set(err, errno, "start a thread");
		pthread_detach(thread);
	}
	return error_set(err, errno, "wait for connections");
}
