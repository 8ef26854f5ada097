/*
 * Linked into the real monitor, this plays code that has taken it over. A test writes an order into
 * a shared page and signals one thread, which makes the attempt and writes back what came of it.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "devices/base/loop.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "lib/base/unixsock.h"

#define ORDERS_PATH "/run/intruder-orders"
#define FAR (64 * GIB)
#define API_FD 3

/* tests/system/harness/intruder.py has the same layout. */
static struct {
	char attempt[32], path[512];
	int32_t number; /* a pid or a descriptor */
	int32_t keeps_descriptors, makes_own_ring;
	volatile int32_t error, done;
} * order;

static struct loop *monitor_loop;

/* The linker's --wrap chooses these names. */
int __real_loop_enable(struct loop *loop, struct error *err);
int __wrap_loop_enable(struct loop *loop, struct error *err);
int __real_close(int fd);
int __wrap_close(int fd);

int __wrap_loop_enable(struct loop *loop, struct error *err)
{
	monitor_loop = loop;
	return __real_loop_enable(loop, err);
}

/* Only files: a client waits for its socket to close. */
int __wrap_close(int fd)
{
	return order && order->keeps_descriptors && lseek(fd, 0, SEEK_CUR) >= 0 ? 0
										: __real_close(fd);
}

static long open_to_read(void)
{
	return open(order->path, O_RDONLY);
}

static long open_to_write(void)
{
	return open(order->path, O_RDWR);
}

static long map_held_file(void)
{
	char *bytes = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, order->number, 0);

	if (bytes == MAP_FAILED)
		return -1;
	memcpy(bytes, "intruder", sizeof("intruder"));
	return 0;
}

static long write_held_file(void)
{
	return write(order->number, "intruder", sizeof("intruder"));
}

static long reserve_space(void)
{
	return fallocate(order->number, FALLOC_FL_KEEP_SIZE, FAR, MIB);
}

static long grow_by_zeroing(void)
{
	return fallocate(order->number, FALLOC_FL_ZERO_RANGE, FAR, MIB);
}

static long grow_by_writing(void)
{
	return pwrite(order->number, "x", 1, FAR);
}

static long make_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM, 0);
}

static long connect_socket(void)
{
	return unix_connect(order->path);
}

static long run_program(void)
{
	return execl(order->path, order->path, NULL);
}

static long signal_process(void)
{
	return kill(order->number, 0);
}

/* The one form that the control thread's filter lets through. */
static long signal_thread(void)
{
	return syscall(SYS_tgkill, order->number, order->number, SIGUSR1);
}

static long trace_process(void)
{
	return ptrace(PTRACE_SEIZE, order->number, NULL, NULL);
}

static long make_ring(void)
{
	return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
}

/* With the flag that the monitor's ring demands, so that the operation itself must be refused. */
static struct io_uring *use_monitors_ring(struct io_uring_sqe *entry)
{
	int slot = monitor_loop->file_count - 1;

	while (slot > 0 && monitor_loop->files[slot] != entry->fd)
		slot--;
	entry->fd = slot;
	entry->flags = IOSQE_FIXED_FILE;
	return &monitor_loop->ring;
}

static long submit(struct io_uring_sqe entry)
{
	struct io_uring own, *ring = order->makes_own_ring ? &own : use_monitors_ring(&entry);
	struct io_uring_cqe *cqe;

	if (ring == &own && (errno = -io_uring_queue_init(1, &own, 0)))
		return -1;
	entry.user_data = 0;
	*io_uring_get_sqe(ring) = entry;
	for (io_uring_submit(ring); io_uring_wait_cqe(ring, &cqe) == 0;) {
		int result = cqe->res;
		bool is_ours = !cqe->user_data;

		io_uring_cqe_seen(ring, cqe);
		errno = -result;
		if (is_ours)
			return result;
	}
	return -1;
}

static long ring_open(void)
{
	struct io_uring_sqe entry = { 0 };

	io_uring_prep_openat(&entry, AT_FDCWD, order->path, O_RDWR, 0);
	return submit(entry);
}

static long ring_socket(void)
{
	struct io_uring_sqe entry = { 0 };

	io_uring_prep_socket(&entry, AF_UNIX, SOCK_STREAM, 0, 0);
	return submit(entry);
}

static long ring_reserve_space(void)
{
	struct io_uring_sqe entry = { 0 };

	io_uring_prep_fallocate(&entry, order->number, FALLOC_FL_KEEP_SIZE, FAR, MIB);
	return submit(entry);
}

static long ring_grow_by_writing(void)
{
	struct io_uring_sqe entry = { 0 };

	io_uring_prep_write(&entry, order->number, "x", 1, FAR);
	return submit(entry);
}

#define ATTEMPT(name)       \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	long (*make)(void);
} attempts[] = {
	/* clang-format off */
	ATTEMPT(open_to_read), ATTEMPT(open_to_write), ATTEMPT(map_held_file),
	ATTEMPT(write_held_file), ATTEMPT(reserve_space), ATTEMPT(grow_by_zeroing),
	ATTEMPT(grow_by_writing), ATTEMPT(make_socket), ATTEMPT(connect_socket), ATTEMPT(run_program),
	ATTEMPT(signal_process), ATTEMPT(signal_thread), ATTEMPT(trace_process), ATTEMPT(make_ring),
	ATTEMPT(ring_open), ATTEMPT(ring_socket), ATTEMPT(ring_reserve_space),
	ATTEMPT(ring_grow_by_writing),
	/* clang-format on */
};

static void carry_out(int signal)
{
	int saved = errno;

	for (size_t i = 0; i < ARRAY_SIZE(attempts); i++)
		if (text_equal(attempts[i].name, order->attempt)) {
			order->error = attempts[i].make() < 0 ? errno : 0;
			order->done = true;
		}
	errno = saved;
}

/* Gives the control socket to the test, which then answers in the monitor's place. */
static void hand_over(void)
{
	unix_send(unix_connect(order->path), "", 1, &(struct fd_list){ 1, { API_FD } });
	close(API_FD);
	for (;;)
		pause();
}

__attribute__((constructor)) static void move_in(void)
{
	int fd = open(ORDERS_PATH, O_RDWR);

	order = mmap(NULL, sizeof(*order), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (order == MAP_FAILED)
		abort();
	__real_close(fd);
	if (text_equal(order->attempt, "hand_over"))
		hand_over();
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = carry_out, .sa_flags = SA_RESTART },
		  NULL);
}
