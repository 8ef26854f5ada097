#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "tests/unit/rig/rig.h"
#include "tests/unit/test.h"

struct probe {
	struct loop_op op;
	struct io_uring_sqe sqe;
	int result;
	bool done;
};

struct counting_task {
	struct loop_task task;
	unsigned runs;
};

static void prepare_probe(struct loop_op *op, struct io_uring_sqe *sqe)
{
	*sqe = container_of(op, struct probe, op)->sqe;
}

static void complete_probe(struct loop_op *op, int result, unsigned flags)
{
	container_of(op, struct probe, op)->result = result;
	container_of(op, struct probe, op)->done = true;
}

static void count_run(struct loop_task *task)
{
	container_of(task, struct counting_task, task)->runs++;
}

#define SLOT 1

/* fd gets SLOT. */
static struct rig *loop_with(int fd, unsigned ring_entries)
{
	struct rig *rig =
		rig_new((struct rig_options){ .kind = DEVICE_NONE, .ring_entries = ring_entries });
	struct error err;

	require(loop_add_file(&rig->board.loop, fd, &err) == SLOT);
	rig_start_loop(rig);
	return rig;
}

static void start(struct rig *rig, struct probe *probe)
{
	probe->op = (struct loop_op){ .prepare = prepare_probe, .complete = complete_probe };
	loop_submit(&rig->board.loop, &probe->op);
}

static int result_of(struct rig *rig, struct probe *probe)
{
	while (!probe->done)
		rig_turn(rig, UINT64_MAX);
	return probe->result;
}

TEST(ring_refuses_every_operation_that_is_not_listed)
{
	autoclose int fd = test_file("data", 4);
	autorig struct rig *rig = loop_with(fd, 0);

	for (unsigned opcode = 0; opcode < IORING_OP_LAST; opcode++) {
		struct probe probe = { .sqe = { .opcode = opcode, .fd = SLOT } };

		if (memchr(loop_allowed_opcodes, opcode, loop_allowed_opcode_count))
			continue;
		start(rig, &probe);
		/* A kernel that is older than the header does not know the last ones. */
		ck_assert_msg(result_of(rig, &probe) == -EACCES ||
				      (opcode > IORING_OP_LINKAT && probe.result == -EINVAL),
			      "opcode %u gave %d", opcode, probe.result);
	}
	ck_assert(!memchr(loop_allowed_opcodes, IORING_OP_OPENAT, loop_allowed_opcode_count));
	ck_assert(!memchr(loop_allowed_opcodes, IORING_OP_CONNECT, loop_allowed_opcode_count));
}

TEST(ring_refuses_a_file_that_is_not_registered)
{
	autoclose int fd = test_file("data", 4);
	autorig struct rig *rig = loop_with(fd, 0);
	struct probe plain = { .op.complete = complete_probe }, fixed = { 0 };
	struct io_uring_sqe *sqe = io_uring_get_sqe(&rig->board.loop.ring);
	char data[4];

	io_uring_prep_read(sqe, fd, data, sizeof(data), 0);
	io_uring_sqe_set_data(sqe, &plain.op);
	ck_assert_int_eq(result_of(rig, &plain), -EACCES);
	io_uring_prep_read(&fixed.sqe, SLOT, data, sizeof(data), 0);
	start(rig, &fixed);
	ck_assert_int_eq(result_of(rig, &fixed), 4);
}

TEST(ring_refuses_further_registration)
{
	autoclose int fd = test_file("", 0);
	autorig struct rig *rig = loop_with(fd, 0);
	struct io_uring *ring = &rig->board.loop.ring;

	ck_assert_int_eq(io_uring_register_files_update(ring, 0, &fd, 1), -EACCES);
	ck_assert_int_eq(io_uring_register_eventfd(ring, fd), -EACCES);
	ck_assert_int_eq(io_uring_register_iowq_max_workers(ring, (unsigned[]){ 99, 99 }), -EACCES);
}

static unsigned count_workers(void)
{
	unsigned workers = 0;
	glob_t threads;

	require(glob("/proc/self/task/*/comm", 0, NULL, &threads) == 0);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		autobuffer struct buffer name = { 0 };

		read_file_at(AT_FDCWD, threads.gl_pathv[i], &name, 64);
		workers += text_after(buffer_text(&name), "iou-wrk") != NULL;
	}
	globfree(&threads);
	return workers;
}

/* The kernel hands every sync to a worker. */
TEST(worker_threads_are_capped)
{
	autoclose int fd = rig_temporary_file();
	autorig struct rig *rig = loop_with(fd, 256);
	static struct probe probes[256];
	static char dirty[4 * MIB];
	unsigned most = 0;

	ck_assert_int_eq(pwrite_full(fd, dirty, sizeof(dirty), 0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		io_uring_prep_fsync(&probes[i].sqe, SLOT, 0);
		start(rig, &probes[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		require(result_of(rig, &probes[i]) == 0);

		unsigned now = i % 16 ? 0 : count_workers();

		most = MAX(most, now);
	}
	ck_assert_uint_gt(most, 0);
	ck_assert_uint_le(most, LOOP_WORKERS_MAX);
}

TEST(repeating_watch_survives_an_overflow_of_completions)
{
	autoclose int fd = eventfd(0, EFD_NONBLOCK);
	autorig struct rig *rig = loop_with(fd, 1);
	struct counting_task counter = { .task.run = count_run };
	struct loop_watch watch;

	loop_watch_init(&watch, &rig->board.loop, SLOT, POLLIN, &counter.task);
	watch.repeats = true;
	loop_watch_arm(&watch);
	for (unsigned round = 0; round < 5; round++) {
		rig_settle(rig);
		counter.runs = 0;
		for (unsigned i = 0; i < 20; i++) {
			eventfd_write(fd, 1);
			io_uring_get_events(&rig->board.loop.ring);
		}
		rig_settle(rig);
		ck_assert_uint_gt(counter.runs, 0);
	}
}

TEST(task_keeps_its_earlier_time_and_runs_once)
{
	autoclose int fd = test_file("", 0);
	autorig struct rig *rig = loop_with(fd, 0);
	struct counting_task soon = { .task.run = count_run }, late = soon;
	struct loop *loop = &rig->board.loop;
	uint64_t due = clock_deadline(5);

	loop_schedule(loop, &late.task, clock_deadline(1000000));
	loop_schedule(loop, &soon.task, clock_deadline(1000000));
	loop_schedule(loop, &soon.task, due);
	loop_schedule(loop, &soon.task, clock_deadline(1000000));
	while (!soon.runs)
		rig_turn(rig, UINT64_MAX);
	ck_assert_uint_ge(clock_now_ns(), due);
	rig_turn(rig, 0);
	ck_assert_uint_eq(soon.runs, 1);
	ck_assert_uint_eq(late.runs, 0);
}

TEST(too_many_files_are_refused)
{
	autorig struct rig *rig = rig_new((struct rig_options){ .kind = DEVICE_NONE });
	struct error err;

	for (int slot = 1; slot < LOOP_FILES_MAX; slot++)
		ck_assert_int_eq(loop_add_file(&rig->board.loop, rig->ram_fd, &err), slot);
	ck_assert_int_lt(loop_add_file(&rig->board.loop, rig->ram_fd, &err), 0);
}

TEST(missing_io_uring_is_explained)
{
	struct error err;
	struct loop loop;

	ck_assert_int_lt(loop_init(&loop, 0, &err), 0);
	assert_contains(err.text, "kernel.io_uring_disabled");
}

static void *signal_later(void *fd)
{
	usleep(40000);
	eventfd_write(*(int *)fd, 1);
	return NULL;
}

TEST_EACH(a_loop_that_has_gone_idle_sleeps_and_hears_every_signal, 2)
{
	autoclose int fd = eventfd(0, EFD_NONBLOCK);
	autorig struct rig *rig = loop_with(fd, 0);
	struct loop *loop = &rig->board.loop;
	struct counting_task counter = { .task.run = count_run };
	struct loop_watch watch;
	pthread_t thread;
	eventfd_t count;

	loop_watch_init(&watch, loop, SLOT, POLLIN, &counter.task);
	watch.repeats = variant;
	for (unsigned round = 0; round < 3; round++) {
		loop_watch_arm(&watch);
		for (uint64_t until = clock_deadline(60); clock_ms_until(until);)
			rig_turn(rig, until);

		uint64_t turns = loop->turns;
		unsigned runs = counter.runs;

		require(pthread_create(&thread, NULL, signal_later, &fd) == 0);
		while (counter.runs == runs)
			rig_turn(rig, UINT64_MAX);
		pthread_join(thread, NULL);
		ck_assert_uint_le(loop->turns - turns, 3);
		if (!watch.repeats)
			eventfd_read(fd, &count);
	}
}
