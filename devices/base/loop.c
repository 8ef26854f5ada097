#include "devices/base/loop.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

/* A spin lasts as long as this many empty system calls, so that it goes with the machine's speed.
 */
#define SPIN_CALLS 1024
#define SPIN_NS_MAX (2 * NS_PER_MS)
#define LOOKS_BETWEEN_CLOCKS 64
/* After n spins in a row that were in vain, 2^n chances to spin are passed over. */
#define BACK_OFF_MAX 6
/* Linux counts a wait in the ring as iowait. After this long, the loop polls its files instead. */
#define IDLE_AFTER_NS (10 * NS_PER_MS)
/* A file can be watched in both directions. */
#define WATCHES_MAX (2 * LOOP_FILES_MAX)

const uint8_t loop_allowed_opcodes[] = {
	IORING_OP_READV, IORING_OP_WRITEV, IORING_OP_READ,
	IORING_OP_WRITE, IORING_OP_FSYNC,  IORING_OP_POLL_ADD,
};
const size_t loop_allowed_opcode_count = ARRAY_SIZE(loop_allowed_opcodes);

static int open_ring(struct loop *loop, unsigned entries, unsigned flags)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_R_DISABLED | IORING_SETUP_CQSIZE | flags,
		.cq_entries = entries * 4,
	};

	return io_uring_queue_init_params(entries, &loop->ring, &params);
}

int loop_init(struct loop *loop, unsigned ring_entries, struct error *err)
{
	*loop = (struct loop){ .lock = PTHREAD_MUTEX_INITIALIZER,
			       .turned = PTHREAD_COND_INITIALIZER };
	STAILQ_INIT(&loop->waiting_ops);

	int result = open_ring(loop, ring_entries,
			       IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
				       IORING_SETUP_TASKRUN_FLAG);

	if (result == -EINVAL) /* before Linux 6.1 */
		result = open_ring(loop, ring_entries, 0);
	if (result < 0) {
		error_set(err, -result, "set up io_uring");
		return error_remedy(
			err, "'sbx doctor' says how to allow it; see kernel.io_uring_disabled "
			     "and, in a container, its seccomp profile");
	}
	loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (loop->wake_fd < 0) {
		error_set(err, errno, "create an eventfd");
		io_uring_queue_exit(&loop->ring);
		return -1;
	}
	loop_watch_init(&loop->wake, loop, loop_add_file(loop, loop->wake_fd, err), POLLIN, NULL);
	loop->wake.repeats = true;
	loop_watch_arm(&loop->wake);
	return 0;
}

int loop_add_file(struct loop *loop, int fd, struct error *err)
{
	if (loop->file_count == LOOP_FILES_MAX)
		return error_set(err, 0, "the I/O loop takes at most %d files", LOOP_FILES_MAX);
	loop->files[loop->file_count] = fd;
	return loop->file_count++;
}

int loop_restrict(struct loop *loop, struct error *err)
{
	struct io_uring_restriction rules[ARRAY_SIZE(loop_allowed_opcodes) + 2] = {
		{ .opcode = IORING_RESTRICTION_SQE_FLAGS_REQUIRED, .sqe_flags = IOSQE_FIXED_FILE },
		/* Newer kernels leave all registration open unless some rule names one. */
		{ .opcode = IORING_RESTRICTION_REGISTER_OP,
		  .register_op = loop->may_replace_files ? IORING_REGISTER_FILES_UPDATE
							 : IORING_REGISTER_ENABLE_RINGS },
	};
	unsigned workers[2] = { LOOP_WORKERS_MAX, LOOP_WORKERS_MAX }; /* bounded, unbounded */

	for (size_t i = 0; i < ARRAY_SIZE(loop_allowed_opcodes); i++)
		rules[i + 2] = (struct io_uring_restriction){
			.opcode = IORING_RESTRICTION_SQE_OP,
			.sqe_op = loop_allowed_opcodes[i],
		};

	int result = io_uring_register_files(&loop->ring, loop->files, loop->file_count);

	if (result == 0)
		result = io_uring_register_iowq_max_workers(&loop->ring, workers);
	if (result == 0)
		result = io_uring_register_restrictions(&loop->ring, rules, ARRAY_SIZE(rules));
	if (result < 0)
		return error_set(err, -result, "restrict io_uring as Linux 5.15 and later can");
	return 0;
}

int loop_enable(struct loop *loop, struct error *err)
{
	int result = io_uring_enable_rings(&loop->ring);

	return result < 0 ? error_set(err, -result, "enable io_uring") : 0;
}

int loop_replace_file(struct loop *loop, unsigned slot, int fd, struct error *err)
{
	int result = io_uring_register_files_update(&loop->ring, slot, &fd, 1);

	return result < 0 ? error_set(err, -result, "hand the file to io_uring") : 0;
}

void loop_destroy(struct loop *loop)
{
	io_uring_queue_exit(&loop->ring);
	close_fd(&loop->wake_fd);
}

void loop_wake(struct loop *loop)
{
	if (loop->sleeping)
		eventfd_write(loop->wake_fd, 1);
	loop->sleeping = false;
}

void loop_submit(struct loop *loop, struct loop_op *op)
{
	STAILQ_INSERT_TAIL(&loop->waiting_ops, op, link);
	loop_wake(loop);
}

void loop_schedule(struct loop *loop, struct loop_task *task, uint64_t due_ns)
{
	if (task->scheduled && task->due_ns <= due_ns)
		return;
	if (!task->scheduled)
		LIST_INSERT_HEAD(&loop->tasks, task, link);
	task->scheduled = true;
	task->due_ns = due_ns;
	loop_wake(loop);
}

static void prepare_watch(struct loop_op *op, struct io_uring_sqe *sqe)
{
	struct loop_watch *watch = container_of(op, struct loop_watch, op);

	LIST_INSERT_HEAD(&watch->loop->watches_in_ring, watch, in_ring);
	if (watch->repeats)
		io_uring_prep_poll_multishot(sqe, watch->slot, watch->events);
	else
		io_uring_prep_poll_add(sqe, watch->slot, watch->events);
}

static void complete_watch(struct loop_op *op, int result, unsigned flags)
{
	struct loop_watch *watch = container_of(op, struct loop_watch, op);

	watch->armed = flags & IORING_CQE_F_MORE;
	if (!watch->armed)
		LIST_REMOVE(watch, in_ring);
	watch->failed = result < 0 ? result != -ECANCELED : result & (POLLERR | POLLHUP);
	/* The kernel ends a repeating poll when the completion ring overflows. */
	if (watch->repeats && !watch->failed)
		loop_watch_arm(watch);
	if (watch->task)
		loop_schedule(watch->loop, watch->task, 0);
}

void loop_watch_init(struct loop_watch *watch, struct loop *loop, unsigned slot, unsigned events,
		     struct loop_task *task)
{
	*watch = (struct loop_watch){
		.op = { .prepare = prepare_watch, .complete = complete_watch },
		.loop = loop,
		.task = task,
		.slot = slot,
		.events = events,
	};
}

void loop_watch_arm(struct loop_watch *watch)
{
	if (!watch->armed)
		loop_submit(watch->loop, &watch->op);
	watch->armed = true;
}

static void fill_ring(struct loop *loop)
{
	struct io_uring_sqe *sqe;

	while (!STAILQ_EMPTY(&loop->waiting_ops) && (sqe = io_uring_get_sqe(&loop->ring))) {
		struct loop_op *op = STAILQ_FIRST(&loop->waiting_ops);

		STAILQ_REMOVE_HEAD(&loop->waiting_ops, link);
		loop->others_in_ring += op->prepare != prepare_watch;
		op->prepare(op, sqe);
		sqe->flags |= IOSQE_FIXED_FILE;
		io_uring_sqe_set_data(sqe, op);
	}
}

static bool kernel_has_news(struct loop *loop)
{
	return __atomic_load_n(loop->ring.sq.kflags, __ATOMIC_RELAXED) &
	       (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW);
}

bool loop_spin_on(struct loop *loop, struct loop_spot spot)
{
	if (loop->spots_to_refuse) {
		loop->spots_to_refuse--;
		return false;
	}
	if (loop->spot_count == LOOP_SPOTS_MAX)
		return false;
	loop->spots[loop->spot_count++] = spot;
	return true;
}

static uint64_t measure_spin_ns(struct loop *loop)
{
	uint64_t quickest = UINT64_MAX;

	for (unsigned round = 0; round < 3; round++) {
		uint64_t started = clock_now_ns();

		for (unsigned i = 0; i < 4; i++)
			io_uring_get_events(&loop->ring);

		uint64_t taken = clock_now_ns() - started;

		quickest = MIN(quickest, taken);
	}
	return MIN(quickest * (SPIN_CALLS / 4), SPIN_NS_MAX);
}

/* Without the lock. Only this thread touches the spots. */
static bool spin(struct loop *loop)
{
	if (io_uring_sq_ready(&loop->ring))
		io_uring_submit(&loop->ring);
	if (!loop->spin_ns)
		loop->spin_ns = measure_spin_ns(loop);

	uint64_t until = 0;

	for (unsigned looks = 1;; looks++) {
		for (const struct loop_spot *spot = loop->spots;
		     spot < loop->spots + loop->spot_count; spot++)
			if (__atomic_load_n(spot->word, __ATOMIC_RELAXED) != spot->seen)
				return true;
		if (kernel_has_news(loop) || io_uring_cq_ready(&loop->ring))
			return true;
		cpu_relax();
		if (looks % LOOKS_BETWEEN_CLOCKS)
			continue;
		/* Once, since whoever we have just woken may want this CPU. */
		if (!until)
			sched_yield();

		uint64_t now = clock_now_ns();

		until = until ?: now + loop->spin_ns;
		if (now >= until)
			return false;
	}
}

static void attend_to_spots(struct loop *loop, bool has_other_work)
{
	if (!has_other_work) {
		loop->sleeping = true;
		loop_unlock(loop);

		bool has_paid = spin(loop);

		loop_lock(loop);
		loop->sleeping = false;
		loop->spins_in_vain = has_paid ? 0 : MIN(loop->spins_in_vain + 1, BACK_OFF_MAX);
		loop->spots_to_refuse = has_paid ? 0 : 1u << loop->spins_in_vain;
	}
	while (loop->spot_count)
		loop_schedule(loop, loop->spots[--loop->spot_count].task, 0);
}

/* So that poll sees only new signals. The ring may then miss a recent one, so its task runs. */
static void empty_eventfds(struct loop *loop)
{
	struct loop_watch *watch;
	uint64_t count;

	LIST_FOREACH(watch, &loop->watches_in_ring, in_ring)
		if (watch->repeats &&
		    readv(loop->files[watch->slot], &(struct iovec){ &count, sizeof(count) }, 1) >
			    0 &&
		    watch->task)
			loop_schedule(loop, watch->task, 0);
}

/* Neither the ring's own descriptor nor an eventfd of it tells of deferred work in good time. */
static int wait_in_poll(struct loop *loop, uint64_t ns)
{
	struct pollfd fds[WATCHES_MAX];
	struct loop_watch *watch;
	unsigned count = 0;

	LIST_FOREACH(watch, &loop->watches_in_ring, in_ring)
		fds[count++] = (struct pollfd){ loop->files[watch->slot], .events = watch->events };
	loop->is_idle =
		ppoll(fds, count,
		      ns == UINT64_MAX ? NULL : &(struct timespec){ ns / NS_PER_S, ns % NS_PER_S },
		      NULL) == 0;
	return io_uring_get_events(&loop->ring);
}

static int wait_in_ring(struct loop *loop, uint64_t ns)
{
	struct __kernel_timespec left = { ns / NS_PER_S, ns % NS_PER_S };
	struct io_uring_cqe *cqe;

	return ns == UINT64_MAX
		       ? io_uring_submit_and_wait(&loop->ring, 1)
		       : io_uring_submit_and_wait_timeout(&loop->ring, &cqe, 1, &left, NULL);
}

static int wait_for_news(struct loop *loop, uint64_t ns)
{
	if (loop->others_in_ring || ns <= IDLE_AFTER_NS)
		return wait_in_ring(loop, ns);
	if (loop->is_idle && !io_uring_sq_ready(&loop->ring) && !kernel_has_news(loop) &&
	    !io_uring_cq_ready(&loop->ring))
		return wait_in_poll(loop, ns);
	loop->is_idle = true; /* unless something completes */
	return wait_in_ring(loop, IDLE_AFTER_NS);
}

static void enter_kernel(struct loop *loop, uint64_t deadline_ns)
{
	uint64_t now = deadline_ns && deadline_ns != UINT64_MAX ? clock_now_ns() : 0;
	bool sleeps = deadline_ns > now;
	int result = 0;

	loop->sleeping = sleeps;
	loop_unlock(loop);
	if (sleeps)
		result = wait_for_news(loop, deadline_ns - now);
	else if (io_uring_sq_ready(&loop->ring) || kernel_has_news(loop))
		result = io_uring_submit_and_get_events(&loop->ring);
	loop_lock(loop);
	loop->sleeping = false;

	/* After these, whatever was not taken is still in the ring and goes with the next turn. */
	if (result < 0 && result != -ETIME && result != -EINTR && result != -EBUSY &&
	    result != -EAGAIN && result != -ENOMEM) {
		errno = -result;
		log_line("io_uring_enter: %m");
		abort();
	}
}

static void deliver_completions(struct loop *loop)
{
	struct io_uring_cqe *cqe;
	unsigned head, count = 0;

	io_uring_for_each_cqe(&loop->ring, head, cqe)
	{
		struct loop_op *op = io_uring_cqe_get_data(cqe);

		loop->others_in_ring -= op->prepare != prepare_watch;
		loop->is_idle = false;
		op->complete(op, cqe->res, cqe->flags);
		count++;
	}
	io_uring_cq_advance(&loop->ring, count);
}

/* A task that schedules itself again goes to the head, and so waits for the next turn. */
static void run_due_tasks(struct loop *loop)
{
	struct loop_task *next;
	uint64_t now = 0;

	for (struct loop_task *task = LIST_FIRST(&loop->tasks); task; task = next) {
		next = LIST_NEXT(task, link);
		if (task->due_ns && !now)
			now = clock_now_ns();
		if (task->due_ns > now)
			continue;
		LIST_REMOVE(task, link);
		task->scheduled = false;
		task->run(task);
	}
}

void loop_turn(struct loop *loop, uint64_t deadline_ns)
{
	struct loop_task *task;

	if (loop->is_idle)
		empty_eventfds(loop);
	fill_ring(loop);
	if (!STAILQ_EMPTY(&loop->waiting_ops))
		deadline_ns = 0;
	LIST_FOREACH(task, &loop->tasks, link)
		deadline_ns = MIN(deadline_ns, task->due_ns);
	if (loop->spot_count) {
		attend_to_spots(loop, !deadline_ns);
		deadline_ns = 0;
	}
	enter_kernel(loop, deadline_ns);
	deliver_completions(loop);
	run_due_tasks(loop);
	loop->turns++;
	pthread_cond_broadcast(&loop->turned);
}

bool loop_wait_for_turn(struct loop *loop, uint64_t deadline_ns)
{
	struct timespec until = { deadline_ns / NS_PER_S, deadline_ns % NS_PER_S };

	return pthread_cond_clockwait(&loop->turned, &loop->lock, CLOCK_MONOTONIC, &until) == 0;
}

struct call {
	struct loop_task task;
	int (*function)(void *context);
	void *context;
	int result;
};

static void make_call(struct loop_task *task)
{
	struct call *call = container_of(task, struct call, task);

	call->result = call->function(call->context);
}

int loop_call(struct loop *loop, int (*function)(void *context), void *context)
{
	struct call call = { { .run = make_call }, function, .context = context };

	loop_schedule(loop, &call.task, 0);
	while (call.task.scheduled)
		pthread_cond_wait(&loop->turned, &loop->lock);
	return call.result;
}
