#include "api/base/fiber.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <ucontext.h>

#include "api/base/aside.h"
#include "api/base/loop.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

/* Only what is touched takes memory. JSON is read by recursion, 2,048 levels deep. */
#define STACK_SIZE (2 * MIB)
#define GUARD_SIZE (64 * KIB)
#define STACKS_KEPT 16

/* A sanitizer must be told of each change of stacks. Without one, these are NULL. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define weak __attribute__((weak))
weak void __sanitizer_start_switch_fiber(void **saved, const void *bottom, size_t size);
weak void __sanitizer_finish_switch_fiber(void *saved, const void **bottom, size_t *size);
weak void __lsan_register_root_region(const void *start, size_t size);
weak void __lsan_unregister_root_region(const void *start, size_t size);
weak void *__tsan_get_current_fiber(void);
weak void *__tsan_create_fiber(unsigned flags);
weak void __tsan_destroy_fiber(void *fiber);
weak void __tsan_switch_to_fiber(void *fiber, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct place {
	ucontext_t registers;
	const void *stack;
	size_t stack_size;
	void *for_tsan;
};

/* Its stack serves one run after another, since mapping one costs more than most runs. */
struct fiber {
	SLIST_ENTRY(fiber) link;
	struct place place;
	char *mapping;
	struct event *event;
	void (*run)(void *context); /* NULL between runs */
	void *context;
};

struct work_aside {
	struct aside aside;
	void (*work)(void *context);
	void *context;
	struct fiber *fiber;
	bool is_done;
};

static struct place loop_place;
static struct fiber *current;
static SLIST_HEAD(, fiber) unused;
static unsigned unused_count;

static void arrive(void *saved, struct place *from)
{
	if (__sanitizer_finish_switch_fiber)
		__sanitizer_finish_switch_fiber(saved, &from->stack, &from->stack_size);
}

static void go(struct place *from, struct place *to)
{
	void *saved = NULL;

	if (__sanitizer_start_switch_fiber)
		__sanitizer_start_switch_fiber(&saved, to->stack, to->stack_size);
	if (__tsan_switch_to_fiber) {
		from->for_tsan = __tsan_get_current_fiber();
		__tsan_switch_to_fiber(to->for_tsan, 0);
	}
	swapcontext(&from->registers, &to->registers);
	arrive(saved, to);
}

static void serve(void)
{
	struct fiber *fiber = current;

	for (arrive(NULL, &loop_place);; go(&fiber->place, &loop_place)) {
		fiber->run(fiber->context);
		fiber->run = NULL;
	}
}

static void retire(struct fiber *fiber)
{
	event_del(fiber->event);
	if (unused_count < STACKS_KEPT) {
		SLIST_INSERT_HEAD(&unused, fiber, link);
		unused_count++;
		return;
	}
	if (__lsan_unregister_root_region)
		__lsan_unregister_root_region(fiber->mapping + GUARD_SIZE, STACK_SIZE);
	if (__tsan_destroy_fiber)
		__tsan_destroy_fiber(fiber->place.for_tsan);
	event_free(fiber->event);
	munmap(fiber->mapping, GUARD_SIZE + STACK_SIZE);
	free(fiber);
}

static void resume(evutil_socket_t fd, short what, void *context)
{
	struct fiber *fiber = current = context;

	evtimer_del(fiber->event);
	go(&loop_place, &fiber->place);
	current = NULL;
	if (!fiber->run)
		retire(fiber);
}

static void prepare(struct fiber *fiber)
{
	ucontext_t *registers = &fiber->place.registers;

	getcontext(registers);
	registers->uc_stack = (stack_t){ fiber->mapping + GUARD_SIZE, .ss_size = STACK_SIZE };
	makecontext(registers, serve, 0);
}

static struct fiber *make(void)
{
	char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

	if (mapping == MAP_FAILED)
		return NULL;
	if (mprotect(mapping, GUARD_SIZE, PROT_NONE) < 0) {
		munmap(mapping, GUARD_SIZE + STACK_SIZE);
		return NULL;
	}
	madvise(mapping + GUARD_SIZE, STACK_SIZE, MADV_NOHUGEPAGE);

	struct fiber *fiber = xcalloc(1, sizeof(*fiber));

	fiber->mapping = mapping;
	fiber->event = timer_new(resume, fiber);
	fiber->place.stack = mapping + GUARD_SIZE;
	fiber->place.stack_size = STACK_SIZE;
	fiber->place.for_tsan = __tsan_create_fiber ? __tsan_create_fiber(0) : NULL;
	if (__lsan_register_root_region)
		__lsan_register_root_region(fiber->place.stack, STACK_SIZE);
	prepare(fiber);
	return fiber;
}

struct fiber *fiber_start(void (*run)(void *context), void *context)
{
	struct fiber *fiber = SLIST_FIRST(&unused);

	if (fiber) {
		SLIST_REMOVE_HEAD(&unused, link);
		unused_count--;
	} else if (!(fiber = make())) {
		return NULL;
	}
	fiber->run = run;
	fiber->context = context;
	fiber_wake(fiber);
	return fiber;
}

void fiber_wake(struct fiber *fiber)
{
	event_active(fiber->event, EV_READ, 0);
}

void fiber_wait(uint64_t deadline_ns)
{
	if (deadline_ns != UINT64_MAX)
		timer_set(current->event, clock_ms_until(deadline_ns));
	go(&current->place, &loop_place);
}

/* An event that is made active would run before the loop has looked at any socket. */
void fiber_yield(void)
{
	evtimer_del(current->event);
	fiber_wait(0);
}

static void do_work(struct aside *aside)
{
	struct work_aside *each = container_of(aside, struct work_aside, aside);

	each->work(each->context);
}

static void on_worked(struct aside *aside)
{
	struct work_aside *each = container_of(aside, struct work_aside, aside);

	each->is_done = true;
	if (each->fiber != current)
		fiber_wake(each->fiber);
}

void fiber_aside(void (*work)(void *context), void *context, size_t bytes)
{
	struct work_aside each = {
		{ do_work, .done = on_worked }, work, context, .fiber = current
	};

	aside_start(&each.aside, bytes);
	while (!each.is_done)
		fiber_wait(UINT64_MAX);
}
