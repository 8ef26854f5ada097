/* What tests and benchmarks run inside a Linux guest, where busybox has no tool for it. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <linux/fs.h>
#include <linux/vm_sockets.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/unixsock.h"

#define BLOCK (64 * KIB)
#define LOAD_BLOCKS 64

static char data[BLOCK] __attribute__((aligned(4096)));

static long must(long result, const char *what)
{
	if (result < 0) {
		log_line("%s: %m", what);
		exit(1);
	}
	return result;
}

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

static bool input_has_come(void)
{
	return wait_for_fd(STDIN_FILENO, POLLIN, 0) == 0;
}

static void echo(int fd)
{
	for (ssize_t len; (len = must(read(fd, data, sizeof(data)), "read")) > 0;)
		must(write_full(fd, data, len), "write");
	must(write_full(fd, "bye", 3), "write after the end of input");
}

static int listen_on(int family, const void *address, socklen_t size)
{
	int fd = must(socket(family, SOCK_STREAM, 0), "socket");

	must(bind(fd, address, size), "bind");
	must(listen(fd, 16), "listen");
	return fd;
}

/* Echoes each connection and, once its input has ended, says "bye". */
static void serve(int listener)
{
	say("listening");
	for (;;) {
		autoclose int fd = must(accept(listener, NULL, NULL), "accept");

		if (fork() == 0) {
			echo(fd);
			exit(0);
		}
	}
}

static void vsock_serve(char **args)
{
	struct sockaddr_vm address = { AF_VSOCK, .svm_port = atoi(args[0]), VMADDR_CID_ANY };

	serve(listen_on(AF_VSOCK, &address, sizeof(address)));
}

static void tcp_serve(char **args)
{
	struct sockaddr_in address = { AF_INET, .sin_port = htons(atoi(args[0])) };

	serve(listen_on(AF_INET, &address, sizeof(address)));
}

/* Connects to the host's port, with a socket buffer of the given size, and echoes. */
static void vsock_call(char **args)
{
	struct sockaddr_vm address = { AF_VSOCK, .svm_port = atoi(args[0]), VMADDR_CID_HOST };
	int fd = must(socket(AF_VSOCK, SOCK_STREAM, 0), "socket");
	uint64_t size = atoi(args[1]);

	must(setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_BUFFER_SIZE, &size, sizeof(size)),
	     "setsockopt");
	must(connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
	echo(fd);
}

static uint64_t pattern(uint64_t seed, uint64_t index)
{
	return (seed + 1) * 0x9e3779b97f4a7c15 ^ index * 0xc2b2ae3d27d4eb4f;
}

static void fill(void *words, size_t len, uint64_t seed)
{
	for (size_t i = 0; i < len / 8; i++)
		((uint64_t *)words)[i] = pattern(seed, i);
}

static void verify(const void *words, size_t len, uint64_t seed)
{
	for (size_t i = 0; i < len / 8; i++) {
		if (((const uint64_t *)words)[i] != pattern(seed, i)) {
			log_line("word %zu of pattern %" PRIu64 " is wrong", i, seed);
			exit(1);
		}
	}
}

/* Until input comes, rewrites its part of a disk past the cache, checking what was there. */
static void disk_load(char **args)
{
	int fd = must(open(args[0], O_RDWR | O_DIRECT), "open");
	uint64_t base = atoi(args[1]) * MIB, step = 0;

	for (; step < 2 * LOAD_BLOCKS || !input_has_come(); step++) {
		uint64_t offset = base + step % LOAD_BLOCKS * BLOCK;

		if (step >= LOAD_BLOCKS) {
			must(pread_full(fd, data, BLOCK, offset), "read");
			verify(data, BLOCK, step - LOAD_BLOCKS);
		}
		fill(data, BLOCK, step);
		must(pwrite_full(fd, data, BLOCK, offset), "write");
		if (step % 16 == 0)
			must(fdatasync(fd), "sync");
	}
	printf("%" PRIu64 "\n", step);
}

static void zero_out(char **args)
{
	uint64_t range[2] = { atoi(args[1]) * MIB, atoi(args[2]) * MIB };

	must(ioctl(must(open(args[0], O_RDWR), "open"), BLKZEROOUT, range), "BLKZEROOUT");
}

static uint64_t highest_physical_address(const char *memory, size_t len)
{
	autoclose int fd = must(open("/proc/self/pagemap", O_RDONLY), "open the pagemap");
	uint64_t highest = 0, entry;

	for (size_t at = 0; at < len; at += MIB) {
		must(pread_full(fd, &entry, 8, (uintptr_t)(memory + at) / 4096 * 8),
		     "read the pagemap");
		highest = MAX(highest, (entry & (BIT(55) - 1)) * 4096);
	}
	return highest;
}

/* Holds a pattern in RAM. For each byte of input it checks that, and writes the next. */
static void hold_memory(char **args)
{
	size_t len = atoi(args[0]) * MIB;
	char *memory = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t seed = 0;

	must(memory == MAP_FAILED ? -1 : 0, "mmap");
	for (;; seed++) {
		fill(memory, len, seed);
		printf("%" PRIu64 "\n", highest_physical_address(memory, len));
		fflush(stdout);

		bool goes_on = read(STDIN_FILENO, data, 1) == 1;

		verify(memory, len, seed);
		if (!goes_on)
			return;
	}
}

/* Until input comes: sleeps end on every CPU, time never goes back, and vector registers hold. */
static void watch_cpus(char **args)
{
	typedef uint64_t vector __attribute__((vector_size(16)));
	unsigned count = sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t before = 0;
	vector sum = { 0, 0 };

	for (uint64_t round = 0; round < 2 * count || !input_has_come(); round++) {
		cpu_set_t one = { 0 };

		CPU_SET(round % count, &one);
		must(sched_setaffinity(0, sizeof(one), &one), "move to a CPU");

		uint64_t now = clock_now_ns();

		usleep(5000);
		for (unsigned i = 0; i < 100000; i++) {
			sum += (vector){ 1, 3 };
			__asm__ volatile("" : "+x"(sum));
		}
		if (now < before || sum[0] != (round + 1) * 100000 || sum[1] != 3 * sum[0]) {
			log_line("time went back, or a vector register changed");
			exit(1);
		}
		before = clock_now_ns();
	}
}

/* Writes single blocks all over a file, and syncs them. */
static void scatter(char **args)
{
	autoclose int fd = must(open(args[0], O_WRONLY | O_CLOEXEC), "open");
	uint64_t blocks = file_size(fd) / 4096;

	for (uint64_t i = 0, count = strtoull(args[1], NULL, 10); i < count; i++)
		must(pwrite_full(fd, data, 4096, i * 7919 % blocks * 4096), "write");
	must(fsync(fd), "sync");
}

/* Wakes every millisecond until its input ends, and prints the longest wait in nanoseconds. */
static void longest_gap(char **args)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	uint64_t longest = 0;

	must(write_full(STDOUT_FILENO, "\n", 1), "write");
	for (uint64_t last = clock_now_ns(), now; poll(&input, 1, 1) <= 0; last = now) {
		now = clock_now_ns();
		longest = MAX(longest, now - last);
	}
	printf("%" PRIu64 "\n", longest);
}

/* Sends standard input to a socket, and prints all that comes back. */
static void ask_unix(char **args)
{
	int fd = must(unix_connect(args[0]), "connect");

	must(fcntl(fd, F_SETFL, 0), "block");
	for (ssize_t len; (len = must(read(STDIN_FILENO, data, sizeof(data)), "read")) > 0;)
		must(write_full(fd, data, len), "write");
	for (ssize_t len; (len = must(read(fd, data, sizeof(data)), "read")) > 0;)
		must(write_full(STDOUT_FILENO, data, len), "print");
}

static void *rest(void *unused)
{
	pause();
	return NULL;
}

static void use_up_tasks(void)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 * KIB);
	pthread_attr_setguardsize(&small, 0);
	while (pthread_create(&thread, &small, rest, NULL) == 0)
		continue;
}

/* Takes all the threads or descriptors that it gets, writes a file, and holds on to them. */
static void use_up(char **args)
{
	int fd = must(open(args[1], O_WRONLY | O_CREAT, 0644), "open");

	if (text_equal(args[0], "tasks"))
		use_up_tasks();
	else
		while (open("/dev/null", O_RDONLY) >= 0)
			continue;
	must(write_full(fd, "written", 7), "write");
	say("full");
	pause();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int arg_count;
		void (*run)(char **args);
	} modes[] = {
		{ "vsock-serve", 1, vsock_serve }, { "vsock-call", 2, vsock_call },
		{ "tcp-serve", 1, tcp_serve },	   { "disk-load", 2, disk_load },
		{ "zero-out", 3, zero_out },	   { "hold-memory", 1, hold_memory },
		{ "watch-cpus", 0, watch_cpus },   { "scatter", 2, scatter },
		{ "longest-gap", 0, longest_gap }, { "ask-unix", 1, ask_unix },
		{ "use-up", 2, use_up },
	};

	log_init("probe", false);
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (argc == 2 + modes[i].arg_count && text_equal(argv[1], modes[i].name)) {
			modes[i].run(argv + 2);
			return 0;
		}
	}
	log_line("unknown mode, or the wrong number of arguments");
	return 2;
}
