/* An optional log of exits and virtio requests, as JSON lines. Off, each site costs one test. */
#pragma once

#include "devices/base/board.h"
#include "devices/virtio/virtio.h"

struct trace {
	int fd;	      /* -1 if it is off */
	int64_t room; /* bytes that may still be written; atomic */
};

struct device_trace {
	struct virtq_observer observer;
	struct trace *trace;
	const struct virtio_device *device;
	const char *id;
};

/* access may be NULL. A read is traced with its result. */
void trace_exit(struct trace *trace, unsigned vcpu, const char *reason,
		const struct access *access);
/* id may be NULL. */
void trace_device(struct device_trace *observer, struct trace *trace, struct virtio_device *device,
		  const char *id);
