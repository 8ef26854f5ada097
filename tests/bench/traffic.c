/* Both ends of the benchmarks' streams and round trips. The host's end prints a rate. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "tests/bench/must.h"

#define CHUNK (256 * KIB)

struct order {
	uint32_t mib, is_to_guest;
};

static char data[CHUNK];

static void take(int fd, void *into, size_t len)
{
	for (size_t at = 0; at < len;)
		at += must(read(fd, (char *)into + at, len - at) ?: -1, "receive");
}

static void move(int fd, uint64_t mib, bool sends)
{
	for (uint64_t at = 0; at < mib * MIB; at += CHUNK)
		if (sends)
			must(write_full(fd, data, CHUNK), "send");
		else
			take(fd, data, CHUNK);
}

static void follow_order(int fd)
{
	struct order order;

	take(fd, &order, sizeof(order));
	move(fd, order.mib, !order.is_to_guest);
	must(write_full(fd, "", 1), "send");
}

static void echo(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	while (read(fd, data, 1) == 1)
		must(write_full(fd, data, 1), "send");
}

static void serve(const void *address, socklen_t size, void (*handle)(int fd))
{
	int listener = must(socket(*(const sa_family_t *)address, SOCK_STREAM, 0), "socket");

	must(bind(listener, address, size) ?: listen(listener, 1), "listen");
	for (;;) {
		autoclose int fd = must(accept(listener, NULL, NULL), "accept");

		handle(fd);
	}
}

static void print_rate(uint64_t count, uint64_t started_ns)
{
	printf("%f\n", (double)count * NS_PER_S / (double)(clock_now_ns() - started_ns));
}

/* On a vsock connection that is standard input. */
static void stream(struct order order)
{
	uint64_t started = clock_now_ns();

	must(write_full(STDIN_FILENO, &order, sizeof(order)), "send");
	move(STDIN_FILENO, order.mib, order.is_to_guest);
	take(STDIN_FILENO, data, 1);
	print_rate(order.mib, started);
}

static void ping(const char *host, uint16_t port, unsigned count)
{
	struct sockaddr_in address = { AF_INET, htons(port), .sin_addr = { inet_addr(host) } };
	autoclose int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");

	must(connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));

	uint64_t started = clock_now_ns();

	for (unsigned i = 0; i < count; i++) {
		must(write_full(fd, data, 1), "send");
		take(fd, data, 1);
	}
	print_rate(count, started);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[1] : "";
	unsigned number = atoi(argv[argc - 1]);
	struct sockaddr_vm vsock = { AF_VSOCK, .svm_port = number, VMADDR_CID_ANY };
	struct sockaddr_in tcp = { AF_INET, .sin_port = htons(number) };

	if (text_equal(mode, "serve-vsock"))
		serve(&vsock, sizeof(vsock), follow_order);
	else if (text_equal(mode, "serve-echo"))
		serve(&tcp, sizeof(tcp), echo);
	else if (text_equal(mode, "send") || text_equal(mode, "receive"))
		stream((struct order){ number, text_equal(mode, "send") });
	else if (text_equal(mode, "ping") && argc == 5)
		ping(argv[2], atoi(argv[3]), number);
	else
		return 2;
	return 0;
}
