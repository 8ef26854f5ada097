#include "vmm/base/trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/fdio.h"

/* Every string in a line is a constant or a checked id, so none needs escaping. */
static printf_like(2, 3) void emit(struct trace *trace, const char *format, ...)
{
	static const char last_line[] = "{\"event\":\"limit\"}\n";
	char line[512];
	va_list args;

	if (__atomic_load_n(&trace->room, __ATOMIC_RELAXED) < 0)
		return;

	int len = snprintf(line, sizeof(line), "{\"time_ns\":%" PRIu64 ",", clock_now_ns());

	va_start(args, format);
	len += vsnprintf(line + len, sizeof(line) - len, format, args);
	va_end(args);

	int64_t room = __atomic_fetch_sub(&trace->room, len, __ATOMIC_RELAXED);

	if (room >= len)
		write_full(trace->fd, line, len);
	else if (room >= 0)
		write_full(trace->fd, last_line, sizeof(last_line) - 1);
}

void trace_exit(struct trace *trace, unsigned vcpu, const char *reason, const struct access *access)
{
	if (!access) {
		emit(trace, "\"event\":\"exit\",\"vcpu\":%u,\"reason\":\"%s\"}\n", vcpu, reason);
		return;
	}
	emit(trace,
	     "\"event\":\"exit\",\"vcpu\":%u,\"reason\":\"%s\",\"address\":%" PRIu64
	     ",\"size\":%u,\"write\":%s,\"value\":\"0x%" PRIx64 "\"}\n",
	     vcpu, reason, access->offset, access->len, access->is_write ? "true" : "false",
	     access_value(access));
}

#define QUEUE_FORMAT "\"event\":\"%s\",\"device\":\"%s\",\"id\":\"%s\",\"queue\":%td,\"head\":%u,"

static void on_taken(struct virtq_observer *observer, const struct virtq *queue,
		     const struct virtq_chain *chain)
{
	struct device_trace *t = container_of(observer, struct device_trace, observer);

	emit(t->trace, QUEUE_FORMAT "\"readable\":%zu,\"writable\":%zu}\n", "request",
	     t->device->type->name, t->id, queue - t->device->queues, chain->head,
	     chain->readable.len, chain->writable.len);
}

static void on_used(struct virtq_observer *observer, const struct virtq *queue, uint16_t head,
		    uint32_t written)
{
	struct device_trace *t = container_of(observer, struct device_trace, observer);

	emit(t->trace, QUEUE_FORMAT "\"written\":%u}\n", "completion", t->device->type->name, t->id,
	     queue - t->device->queues, head, written);
}

void trace_device(struct device_trace *observer, struct trace *trace, struct virtio_device *device,
		  const char *id)
{
	*observer = (struct device_trace){ { on_taken, on_used }, trace, device, id ?: "" };
	for (unsigned i = 0; i < device->queue_count; i++)
		device->queues[i].observer = &observer->observer;
}
