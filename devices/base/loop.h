/*
 * The I/O loop, on one io_uring.
 *
 * One lock guards the loop and every device. The loop's thread holds it except while it is in the
 * kernel; a vCPU takes it for a register access, which the fast path has none of. Any thread may
 * queue work under the lock, but only the loop's thread touches the ring.
 *
 * seccomp cannot see into a ring, so the ring is born disabled and is restricted, for good, to
 * reads, writes, syncs and polls on its registered files before it takes its first entry. One of
 * those can be replaced, and nothing else can be registered.
 */
#pragma once

#include <liburing.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "lib/base/error.h"

#define LOOP_FILES_MAX 64
#define LOOP_WORKERS_MAX 8
#define LOOP_SPOTS_MAX 16

/* A ring operation. Its memory must stay until its completion has been delivered. */
struct loop_op {
	/* Fills in the entry; the descriptor is a slot from loop_add_file. */
	void (*prepare)(struct loop_op *op, struct io_uring_sqe *sqe);
	void (*complete)(struct loop_op *op, int result, unsigned flags);
	STAILQ_ENTRY(loop_op) link;
};

struct loop_task {
	void (*run)(struct loop_task *task);
	uint64_t due_ns;
	bool scheduled;
	LIST_ENTRY(loop_task) link;
};

/* Schedules a task when a file becomes ready. */
struct loop_watch {
	struct loop_op op;
	struct loop *loop;
	struct loop_task *task;
	unsigned slot;
	unsigned events;
	bool repeats; /* on every new event, with no need to read an eventfd or to arm again */
	bool armed;
	bool failed; /* the file reported an error or a hang-up */
	LIST_ENTRY(loop_watch) in_ring;
};

/* A word of memory that is expected to change soon. */
struct loop_spot {
	const uint16_t *word;
	uint16_t seen;
	struct loop_task *task;
};

struct loop {
	struct io_uring ring;
	pthread_mutex_t lock;
	pthread_cond_t turned;
	STAILQ_HEAD(, loop_op) waiting_ops;
	LIST_HEAD(, loop_task) tasks;
	int files[LOOP_FILES_MAX];
	unsigned file_count;
	bool may_replace_files; /* set before loop_restrict */
	int wake_fd;
	struct loop_watch wake;
	bool sleeping;
	uint64_t turns;

	/* Only the loop's own thread touches these. */
	LIST_HEAD(, loop_watch) watches_in_ring;
	unsigned others_in_ring;
	bool is_idle;

	struct loop_spot spots[LOOP_SPOTS_MAX];
	unsigned spot_count;
	uint64_t spin_ns; /* measured at the first spin */
	unsigned spins_in_vain, spots_to_refuse;
};

extern const uint8_t loop_allowed_opcodes[];
extern const size_t loop_allowed_opcode_count;

int loop_init(struct loop *loop, unsigned ring_entries, struct error *err);
/* Gives the file's slot. The descriptor must stay open until loop_restrict, or while it is watched.
 */
int loop_add_file(struct loop *loop, int fd, struct error *err);
int loop_restrict(struct loop *loop, struct error *err);
/* Called by the thread that will turn the loop. */
int loop_enable(struct loop *loop, struct error *err);
void loop_destroy(struct loop *loop);

static inline void loop_lock(struct loop *loop)
{
	pthread_mutex_lock(&loop->lock);
}

static inline void loop_unlock(struct loop *loop)
{
	pthread_mutex_unlock(&loop->lock);
}

/* The rest need the lock. */

/* Submits, waits for an event but not past the deadline, and runs what is ready. */
void loop_turn(struct loop *loop, uint64_t deadline_ns);
/* For other threads: lets the loop turn. False once the deadline has passed. */
bool loop_wait_for_turn(struct loop *loop, uint64_t deadline_ns);
void loop_wake(struct loop *loop);
/* For other threads: has the loop's own thread make the call, and waits for that. */
int loop_call(struct loop *loop, int (*function)(void *context), void *context);
/* Only in the loop's own thread. */
int loop_replace_file(struct loop *loop, unsigned slot, int fd, struct error *err);

/* Never fails: with the ring full, op waits its turn. */
void loop_submit(struct loop *loop, struct loop_op *op);
/* due_ns is monotonic, or 0 for at once. A task that is already scheduled keeps the earlier time.
 */
void loop_schedule(struct loop *loop, struct loop_task *task, uint64_t due_ns);

/*
 * From a task: has the next turn spin for some tens of microseconds, where it would sleep, and then
 * run the spot's task whether or not the word has changed. False if spinning has not paid lately.
 */
bool loop_spin_on(struct loop *loop, struct loop_spot spot);

void loop_watch_init(struct loop_watch *watch, struct loop *loop, unsigned slot, unsigned events,
		     struct loop_task *task);
void loop_watch_arm(struct loop_watch *watch);
