/*
 * What every virtio 1.x device shares, whatever its transport: status, features, queues, reset.
 *
 * A device does all its work in one "service" call, which kicks, completions, ready files and
 * timers all lead to. Used buffers are published after it, with at most one interrupt a queue.
 */
#pragma once

#include <linux/virtio_config.h>

#include "devices/base/board.h"
#include "devices/base/state.h"
#include "devices/virtio/moderation.h"
#include "devices/virtio/virtq.h"

#define VIRTIO_QUEUES_MAX 16
#define VIRTIO_CONFIG_MAX 64
#define VIRTIO_COUNTERS_MAX 16
/* Chains per queue in one service call, so that one busy queue cannot starve the rest. */
#define VIRTIO_BUDGET 64
#define VIRTIO_CONFIG_CHANGED (-1)

#define VIRTIO_COMMON_FEATURES \
	(BIT(VIRTIO_F_VERSION_1) | BIT(VIRTIO_RING_F_EVENT_IDX) | BIT(VIRTIO_RING_F_INDIRECT_DESC))

struct virtio_device;

struct virtio_type {
	const char *name;
	uint16_t id;
	uint64_t features;	 /* all that it may offer beyond the common ones */
	uint32_t request_queues; /* a bit for each that the driver fills when it wants something */
	const char *const *counter_names; /* ends with NULL */

	void (*service)(struct virtio_device *device);
	void (*transfer)(struct virtio_device *device, struct state *state);
	void (*destroy)(struct virtio_device *device);
	/* The rest may be NULL. */
	bool (*activate)(struct virtio_device *device);
	void (*reset)(struct virtio_device *device);
	void (*write_config)(struct virtio_device *device, const struct access *access);
	/* Gives back chains that the device holds and has not started on. */
	void (*pause)(struct virtio_device *device);
};

struct virtio_transport {
	/* queue is an index, or VIRTIO_CONFIG_CHANGED. */
	void (*interrupt)(struct virtio_transport *transport, int queue);
	void (*reset)(struct virtio_transport *transport);
};

struct virtio_device {
	const struct virtio_type *type;
	struct board *board;
	struct virtio_transport *transport;

	uint64_t offered_features;
	uint64_t features;
	uint8_t status;
	uint8_t config[VIRTIO_CONFIG_MAX];
	unsigned config_size;
	uint8_t config_generation;
	bool config_changed; /* since the driver last read any of it */
	struct virtq queues[VIRTIO_QUEUES_MAX];
	struct moderation moderations[VIRTIO_QUEUES_MAX];
	unsigned queue_count;

	bool paused;
	bool resetting;
	unsigned in_flight;   /* requests for which the kernel may still touch guest memory */
	bool is_out_of_space; /* some of those wait for room on the host's disk */

	/* One for all queues: looking at each is cheaper than an ioeventfd for each. */
	int kick_fd;
	struct loop_watch kick;
	struct loop_task task;
	struct virtq_chain chain; /* scratch space */

	uint64_t interrupts;
	uint64_t faults;
	uint64_t counters[VIRTIO_COUNTERS_MAX];
};

/* The device starts paused. Even after a failure it is ready for virtio_destroy. */
int virtio_init(struct virtio_device *device, const struct virtio_type *type, struct board *board,
		unsigned queue_count, struct error *err);
void virtio_destroy(struct virtio_device *device);

static inline bool virtio_has(const struct virtio_device *device, unsigned feature)
{
	return device->features & BIT(feature);
}

static inline uint32_t virtio_feature_word(uint64_t features, uint32_t index)
{
	return index < 2 ? features >> (32 * index) : 0;
}

void virtio_schedule(struct virtio_device *device);
/* Changes a field of the device's configuration, and tells the driver. */
void virtio_change_config(struct virtio_device *device, size_t offset, const void *value,
			  size_t size);

/* For transports. Each ignores what the driver may not do in the present status. */
void virtio_set_status(struct virtio_device *device, uint8_t status);
void virtio_set_features(struct virtio_device *device, uint32_t word_index, uint32_t word);
/* NULL unless the queue exists and may still be set up. */
struct virtq *virtio_configurable_queue(struct virtio_device *device, unsigned index);
void virtio_access_config(struct virtio_device *device, const struct access *access);

/* A paused device starts nothing new. Once it is also idle, it leaves guest memory alone. */
void virtio_pause(struct virtio_device *device);
bool virtio_is_idle(const struct virtio_device *device);
void virtio_resume(struct virtio_device *device);
/* Saving needs the device paused and idle. */
void virtio_transfer(struct virtio_device *device, struct state *state);
