/* Packets from root in a guest, where busybox has no tool for it. Addresses are numeric. */
#include <arpa/inet.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define PATIENCE_SECONDS 20

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static union address parse_address(const char *text, const char *port)
{
	union address address = { .v4 = { AF_INET, htons(atoi(port)) } };

	if (inet_pton(AF_INET, text, &address.v4.sin_addr) == 1)
		return address;
	address.v6.sin6_family = AF_INET6;
	if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) == 1)
		return address;
	log_line("%s is no address", text);
	exit(2);
}

/* target is "ADDRESS,PORT[,SOURCE[,PORT]]". The source need not be ours. */
static int open_to(char *target, int type)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	const char *host = strsep(&target, ","), *port = strsep(&target, ",");
	union address to = parse_address(host, port ?: "0");
	autoclose int fd = socket(to.any.sa_family, type, 0);

	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (target) {
		const char *source = strsep(&target, ",");
		union address from = parse_address(source, target ?: "0");

		setsockopt(fd, SOL_IP, IP_TRANSPARENT, &(int){ 1 }, sizeof(int));
		if (bind(fd, &from.any, sizeof(from)) < 0)
			return -1;
	}
	return connect(fd, &to.any, sizeof(to)) < 0 ? -1 : take_fd(&fd);
}

/* Prints what the other end says first, or the name of the error. */
static void ask(char *target, int type)
{
	autoclose int fd = open_to(target, type);
	char answer[100] = "";
	bool failed = fd < 0 || (type == SOCK_DGRAM && write(fd, "?", 1) < 0) ||
		      read(fd, answer, sizeof(answer) - 1) < 0;

	printf("%.*s\n", (int)strcspn(failed ? strerrorname_np(errno) : answer, "\n"),
	       failed ? strerrorname_np(errno) : answer);
}

static int send_datagram(char *target, const struct buffer *payload)
{
	autoclose int fd = open_to(target, SOCK_DGRAM);

	if (fd >= 0 && write(fd, payload->data, payload->len) >= 0)
		return 0;
	log_line("send to %s: %m", target);
	return 1;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	autobuffer struct buffer payload = { 0 };
	int status = 0;

	log_init("net-probe", false);
	if (text_equal(mode, "tcp") || text_equal(mode, "udp")) {
		for (int i = 2; i < argc; i++)
			ask(argv[i], text_equal(mode, "tcp") ? SOCK_STREAM : SOCK_DGRAM);
	} else if (text_equal(mode, "send") && read_to_end(STDIN_FILENO, &payload, KIB) == 0) {
		for (int i = 2; i < argc; i++)
			status |= send_datagram(argv[i], &payload);
	} else {
		log_line("usage: net-probe tcp|udp|send ADDRESS,PORT[,SOURCE[,PORT]]...");
		status = 2;
	}
	return status;
}
