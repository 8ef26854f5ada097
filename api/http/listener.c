#include "api/http/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/text.h"

static struct addrinfo *resolve(const char *address)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM }, *found;
	autofree char *copy = xstrdup(address);
	char *host = copy, *colon = strrchr(copy, ':');
	uint64_t port;

	if (!colon || !text_to_number(colon + 1, UINT16_MAX, &port))
		return NULL;
	*colon = '\0';
	if (*host == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		host++;
	}
	return getaddrinfo(host, colon + 1, &hints, &found) == 0 ? found : NULL;
}

static void describe(int fd, char url[LISTENER_URL_SIZE])
{
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);
	char host[INET6_ADDRSTRLEN] = "", port[8] = "";

	getsockname(fd, (struct sockaddr *)&bound, &size);
	getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	if (strchr(host, ':'))
		snprintf(url, LISTENER_URL_SIZE, "http://[%s]:%s",
			 text_equal(host, "::") ? "::1" : host, port);
	else
		snprintf(url, LISTENER_URL_SIZE, "http://%s:%s",
			 text_equal(host, "0.0.0.0") ? "127.0.0.1" : host, port);
}

int listener_open(const char *address, char url[LISTENER_URL_SIZE], struct error *err)
{
	struct addrinfo *found = resolve(address);
	int on = 1;

	if (!found)
		return error_set(err, 0, "\"%s\" is not an address and a port like 127.0.0.1:7900",
				 address);

	autoclose int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* Accepted sockets inherit these. */
	bool failed = fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
		      setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)) < 0 ||
		      setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
		      bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0;

	if (failed)
		error_set(err, errno, "listen on %s", address);
	else
		describe(fd, url);
	freeaddrinfo(found);
	return failed ? -1 : take_fd(&fd);
}
