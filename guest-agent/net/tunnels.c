#include "guest-agent/net/tunnels.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "guest-agent/base/host_socket.h"
#include "guest-agent/net/ssh.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/unixsock.h"

#define CHUNK_SIZE (64 * KIB)
#define REQUEST_MAX 256
#define EVENTS_AT_ONCE 32
#define LOOPBACK_MS 100
/* Of logins from the network, where anybody can ask for one. */
#define SSH_BURST 20
#define SSH_INTERVAL_NS NS_PER_S

enum phase {
	AWAITING_REQUEST,
	TRYING_IPV4,
	TRYING_IPV6,
	DIALING_HOST,
	RELAYING,
	OVER,
};

struct end {
	struct tunnel *tunnel;
	int fd;
	uint32_t watched;
	struct buffer unsent; /* for this end. Meanwhile the other is not read */
	bool has_ended;	      /* it sends no more */
	bool is_deaf;	      /* it takes no more */
};

struct tunnel {
	struct end host, guest;
	enum phase phase;
	uint16_t port;
	struct buffer early; /* the request, and what came along with it */
	struct tunnel *next_over;
};

static struct end *other(struct end *end)
{
	return end == &end->tunnel->host ? &end->tunnel->guest : &end->tunnel->host;
}

/* With no events it leaves the set, where a hang-up would be reported without end. */
static void watch(struct tunnels *tunnels, struct end *end, uint32_t events)
{
	int operation = !events ? EPOLL_CTL_DEL : end->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

	if (events != end->watched)
		epoll_ctl(tunnels->epoll_fd, operation, end->fd,
			  &(struct epoll_event){ .events = events, .data.ptr = end });
	end->watched = events;
}

/* A child that is about to exec may hold the socket too, so closing would not take it off the set.
 */
static void close_end(struct tunnels *tunnels, struct end *end)
{
	watch(tunnels, end, 0);
	close_fd(&end->fd);
	buffer_free(&end->unsent);
}

/* What this end has sent before it went is still passed on. */
static size_t try_send(struct end *end, const char *data, size_t len)
{
	ssize_t sent = send(end->fd, data, len, MSG_NOSIGNAL);

	end->is_deaf |= sent < 0 && errno != EAGAIN;
	return end->is_deaf ? len : (size_t)MAX(sent, 0);
}

static void deliver(struct end *end, const char *data, size_t len)
{
	size_t sent = end->unsent.len || !len ? 0 : try_send(end, data, len);

	if (sent < len)
		buffer_append(&end->unsent, data + sent, len - sent);
}

static void flush(struct end *end)
{
	buffer_consume(&end->unsent, try_send(end, end->unsent.data, end->unsent.len));
	if (!end->unsent.len)
		buffer_free(&end->unsent);
}

static void pass_on(struct end *from)
{
	static char data[CHUNK_SIZE];
	ssize_t len = read(from->fd, data, sizeof(data));

	if (len > 0) {
		deliver(other(from), data, len);
	} else if (len == 0 || errno != EAGAIN) {
		from->has_ended = true;
		/* A connection that a restore has reset reads like one that is only half closed. */
		from->is_deaf |=
			len < 0 || (send(from->fd, "", 0, MSG_NOSIGNAL) < 0 && errno != EAGAIN);
		shutdown(other(from)->fd, SHUT_WR);
	}
}

static bool may_read(struct end *end)
{
	return !end->has_ended && !other(end)->unsent.len && !other(end)->is_deaf;
}

static bool has_no_more_to_say(struct end *end)
{
	return other(end)->is_deaf || end->has_ended;
}

static void answer(struct tunnel *tunnel, const struct error *failure)
{
	autobuffer struct buffer out = { 0 };
	size_t frame = wire_begin(&out, failure ? WIRE_ERROR : WIRE_OK);

	wire_put_text(&out, WIRE_TAG_MESSAGE, failure ? failure->text : NULL);
	wire_end(&out, frame);
	deliver(&tunnel->host, out.data, out.len);
	tunnel->phase = failure ? OVER : RELAYING;
	if (!failure)
		deliver(&tunnel->guest, tunnel->early.data, tunnel->early.len);
	buffer_free(&tunnel->early);
}

/* A server may be bound to either loopback address alone. */
static void try_next_address(struct tunnels *tunnels, struct tunnel *tunnel)
{
	struct sockaddr_in ipv4 = { AF_INET, htons(tunnel->port),
				    .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 ipv6 = { AF_INET6, htons(tunnel->port),
				     .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct error err;

	while (tunnel->phase < TRYING_IPV6) {
		bool is_ipv4 = ++tunnel->phase == TRYING_IPV4;

		close_end(tunnels, &tunnel->guest);

		int fd = socket(is_ipv4 ? AF_INET : AF_INET6,
				SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

		tunnel->guest.fd = fd;
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		if (connect(fd, is_ipv4 ? (struct sockaddr *)&ipv4 : (struct sockaddr *)&ipv6,
			    is_ipv4 ? sizeof(ipv4) : sizeof(ipv6)) == 0 ||
		    errno == EINPROGRESS)
			return;
	}
	error_set(&err, 0, "nothing in the sandbox listens on port %u of localhost", tunnel->port);
	answer(tunnel, &err);
}

static void on_connected(struct tunnels *tunnels, struct tunnel *tunnel, uint32_t events)
{
	if (events & EPOLLERR)
		try_next_address(tunnels, tunnel);
	else
		answer(tunnel, NULL);
}

/* On any other socket, sshd's peer is "UNKNOWN", which each login then looks up in the DNS. */
static int connect_over_loopback(int pair[2])
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *any = (struct sockaddr *)&address;
	socklen_t size = sizeof(address);
	autoclose int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	autoclose int near_end = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (bind(listener, any, size) < 0 || listen(listener, 1) < 0 ||
	    getsockname(listener, any, &size) < 0 ||
	    (connect(near_end, any, size) < 0 && errno != EINPROGRESS) ||
	    wait_for_fd(listener, POLLIN, clock_deadline(LOOPBACK_MS)) < 0)
		return -1;

	struct sockaddr_in own = { 0 }, peer = { 0 };
	autoclose int far_end = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC);

	if (far_end < 0 || getsockname(near_end, (struct sockaddr *)&own, &size) < 0 ||
	    memcmp(&own, &peer, sizeof(own)) != 0)
		return -1;
	setsockopt(near_end, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(far_end, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	pair[0] = take_fd(&near_end);
	pair[1] = take_fd(&far_end);
	return 0;
}

static int start_sshd(struct tunnels *tunnels, struct tunnel *tunnel, struct error *err)
{
	int pair[2];

	/* The guest's firewall may have closed loopback. */
	if (connect_over_loopback(pair) < 0 &&
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
		return error_set(err, errno, "create a socket");

	autoclose int far_end = pair[1];

	tunnel->guest.fd = pair[0];
	return ssh_serve(tunnels->identity, tunnels->workload, far_end, err);
}

static void read_request(struct tunnels *tunnels, struct tunnel *tunnel)
{
	struct buffer *early = &tunnel->early;
	ssize_t len = read(tunnel->host.fd, buffer_reserve(early, 4096), 4096);
	struct wire_frame frame;
	struct error err;

	buffer_commit(early, MAX(len, 0));

	ssize_t used = wire_parse(early->data, early->len, &frame, &err);

	if (used <= 0) {
		if (used < 0 || early->len > REQUEST_MAX || len == 0 ||
		    (len < 0 && errno != EAGAIN))
			tunnel->phase = OVER;
		return;
	}
	tunnel->port = wire_get_number(&frame, WIRE_TAG_PORT);
	buffer_consume(early, used);
	error_set(&err, 0, WIRE_UNKNOWN_REQUEST);
	if (frame.type == WIRE_CONNECT)
		try_next_address(tunnels, tunnel);
	else if (frame.type == WIRE_CONNECT_SSH && tunnels->identity->applied)
		answer(tunnel, start_sshd(tunnels, tunnel, &err) < 0 ? &err : NULL);
	else
		answer(tunnel, &err);
}

static void on_events(struct tunnels *tunnels, struct end *end, uint32_t events)
{
	struct tunnel *tunnel = end->tunnel;

	if (tunnel->phase == AWAITING_REQUEST) {
		read_request(tunnels, tunnel);
	} else if (tunnel->phase == DIALING_HOST) {
		tunnel->phase = events & (EPOLLERR | EPOLLHUP) ? OVER : RELAYING;
	} else if (tunnel->phase != RELAYING) {
		on_connected(tunnels, tunnel, events);
	} else {
		if (end->unsent.len && events != EPOLLIN)
			flush(end);
		if (may_read(end) && events != EPOLLOUT)
			pass_on(end);
		if (has_no_more_to_say(end) && has_no_more_to_say(other(end)))
			tunnel->phase = OVER;
	}
}

static uint32_t wanted_events(struct end *end)
{
	bool is_host = end == &end->tunnel->host;

	switch (end->tunnel->phase) {
	case AWAITING_REQUEST:
		return is_host ? EPOLLIN : 0;
	case TRYING_IPV4:
	case TRYING_IPV6:
		return is_host ? 0 : EPOLLOUT;
	case DIALING_HOST:
		return is_host ? EPOLLOUT : 0;
	default:
		return (may_read(end) ? EPOLLIN : 0) | (end->unsent.len ? EPOLLOUT : 0);
	}
}

static void accept_tunnel(struct tunnels *tunnels)
{
	int fd = host_socket_accept(tunnels->listen_fd);

	if (fd < 0)
		return;

	struct tunnel *tunnel = xcalloc(1, sizeof(*tunnel));

	tunnels->count++;
	tunnel->host = (struct end){ tunnel, .fd = fd };
	tunnel->guest = (struct end){ tunnel, .fd = -1 };
	watch(tunnels, &tunnel->host, EPOLLIN);
}

static void accept_api_client(struct tunnels *tunnels)
{
	autoclose int client =
		accept4(tunnels->api_listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	int host = client < 0 ? -1 : host_socket_dial(WIRE_API_PORT);

	if (host < 0)
		return;

	struct tunnel *tunnel = xcalloc(1, sizeof(*tunnel));

	tunnels->count++;
	tunnel->phase = DIALING_HOST;
	tunnel->host = (struct end){ tunnel, .fd = host };
	tunnel->guest = (struct end){ tunnel, .fd = take_fd(&client) };
	watch(tunnels, &tunnel->host, EPOLLOUT);
}

static void accept_login(struct tunnels *tunnels)
{
	static uint64_t paid_until_ns;
	autoclose int fd = accept4(tunnels->ssh_listen_fd, NULL, NULL, SOCK_CLOEXEC);
	uint64_t now = clock_now_ns();
	struct error ignored;

	if (fd < 0 || paid_until_ns > now + SSH_BURST * SSH_INTERVAL_NS)
		return;
	paid_until_ns = MAX(paid_until_ns, now) + SSH_INTERVAL_NS;
	ssh_serve(tunnels->identity, tunnels->workload, fd, &ignored);
}

void tunnels_serve(struct tunnels *tunnels)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	struct tunnel *over = NULL; /* freed last, since a later event may name its other end */
	int count = epoll_wait(tunnels->epoll_fd, events, ARRAY_SIZE(events), 0);

	for (int i = 0; i < count; i++) {
		struct end *end = events[i].data.ptr;

		if (events[i].data.ptr == &tunnels->listen_fd) {
			accept_tunnel(tunnels);
		} else if (events[i].data.ptr == &tunnels->ssh_listen_fd) {
			accept_login(tunnels);
		} else if (events[i].data.ptr == &tunnels->api_listen_fd) {
			accept_api_client(tunnels);
		} else if (end->tunnel->phase != OVER) {
			on_events(tunnels, end, events[i].events);
			watch(tunnels, end, wanted_events(end));
			watch(tunnels, other(end), wanted_events(other(end)));
			if (end->tunnel->phase == OVER) {
				end->tunnel->next_over = over;
				over = end->tunnel;
			}
		}
	}
	for (struct tunnel *tunnel; (tunnel = over); free(tunnel)) {
		over = tunnel->next_over;
		tunnels->count--;
		close_end(tunnels, &tunnel->host);
		close_end(tunnels, &tunnel->guest);
		buffer_free(&tunnel->early);
	}
}

static int watch_listener(struct tunnels *tunnels, int *fd)
{
	return epoll_ctl(tunnels->epoll_fd, EPOLL_CTL_ADD, *fd,
			 &(struct epoll_event){ .events = EPOLLIN, .data.ptr = fd });
}

int tunnels_init(struct tunnels *tunnels, const struct identity *identity,
		 const struct workload *workload, struct error *err)
{
	*tunnels = (struct tunnels){ epoll_create1(EPOLL_CLOEXEC),
				     host_socket_listen(WIRE_TUNNEL_PORT, err),
				     -1,
				     unix_listen(WIRE_API_SOCKET),
				     .identity = identity,
				     workload };
	if (tunnels->listen_fd < 0)
		return -1;
	/* For every user, since it is the token that lets one in. */
	if (chmod(WIRE_API_SOCKET, 0666) == 0)
		watch_listener(tunnels, &tunnels->api_listen_fd);
	return watch_listener(tunnels, &tunnels->listen_fd) < 0
		       ? error_set(err, errno, "poll vsock")
		       : 0;
}

/* Not on IPv4, so that an sshd which the user starts still gets an address and carries on. */
void tunnels_offer_ssh(struct tunnels *tunnels)
{
	struct sockaddr_in6 address = { AF_INET6, .sin6_port = htons(SSH_PORT) };
	int *fd = &tunnels->ssh_listen_fd;

	if (*fd >= 0 || !ssh_is_installed())
		return;
	*fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (setsockopt(*fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(*fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(*fd, SOMAXCONN) < 0 || watch_listener(tunnels, fd) < 0)
		close_fd(fd);
}
