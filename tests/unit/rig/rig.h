/*
 * A machine without KVM: a buffer for guest RAM, a board that counts interrupts, the real loop, and
 * one virtio device whose files all lead back to the test. The thread that makes it turns the loop.
 */
#pragma once

#include <semaphore.h>
#include <sys/un.h>

#include "devices/virtio/limiter.h"
#include "devices/virtio/virtio_mmio.h"
#include "devices/virtio/virtio_pci.h"
#include "tests/unit/rig/require.h"

#define RIG_RAM_SIZE (32 * MIB)
#define RIG_HIGH_RAM (4 * GIB)
#define RIG_HIGH_RAM_SIZE (64 * KIB)
#define RIG_DISK_SIZE (4 * MIB)
#define RIG_SERIAL "test-disk"
#define RIG_GUEST_CID 3
#define RIG_QUEUES_MAX 4
#define RIG_LINES_MAX 8
/* Reached only by a test that fails. */
#define RIG_PATIENCE_MS 10000

enum device_kind {
	DEVICE_BLK,
	DEVICE_NET,
	DEVICE_VSOCK,
	DEVICE_RNG,
	DEVICE_BALLOON,
	DEVICE_KINDS,
	DEVICE_NONE,
};

/* Zero gives the usual value. */
struct rig_options {
	enum device_kind kind;
	uint64_t ram_size;
	unsigned ring_entries;
	uint16_t queue_size;
	uint64_t declined_features;
	struct limiter_rates limits;
	unsigned disk_queues;
	bool read_only, no_flush, direct, disk_in_memory;
	uint16_t mtu;
	bool no_dialer;
	uint16_t statistics_interval_s;
	uint32_t limited_port;
};

struct rig_line {
	uint64_t address;
	uint32_t data;
	unsigned raised;
	sem_t wakeup;
};

/* The driver's side of a queue. */
struct rig_queue {
	uint16_t size, next_desc, next_avail, kicked_at, next_used;
	struct vring_desc *desc;
	struct vring_avail *avail;
	struct vring_used *used;
};

struct rig {
	struct rig_options options;
	struct board board;
	int ram_fd;
	struct rig_line lines[RIG_LINES_MAX];
	unsigned line_count;
	int doorbell_fd;
	uint64_t doorbell_address;

	struct virtio_device *device;
	const struct transport *transport;
	struct virtio_mmio mmio;
	struct pci_bus bus;
	struct virtio_pci pci;

	int device_fd; /* the disk, the TAP or the listener */
	int host_fd;   /* the far end of the TAP or of the dialer's socket */
	int dial_fd;
	struct sockaddr_un listener;
	socklen_t listener_len;
	struct limiter vsock_rx, vsock_tx;

	uint64_t features;
	struct rig_queue queues[RIG_QUEUES_MAX];
	uint64_t next_buffer;
};

/* What the device last asked of the TAP, and whether the TAP refuses. */
extern unsigned rig_tap_offloads;
extern bool rig_tap_refuses_offloads;

/* With DEVICE_NONE the caller adds its own files, then calls rig_start_loop. */
struct rig *rig_new(struct rig_options options);
void rig_start_loop(struct rig *rig);
void rig_free(struct rig **owner);
#define autorig __attribute__((cleanup(rig_free)))

/* A file with no name, on a file system that has holes and O_DIRECT. */
int rig_temporary_file(void);
void *rig_ram(struct rig *rig, uint64_t address);

void rig_turn(struct rig *rig, uint64_t deadline_ns);
/* Turns the loop until it would go to sleep. A loop that never would fails the test. */
void rig_settle(struct rig *rig);
/* False if there is still work after that many turns. */
bool rig_settle_within(struct rig *rig, unsigned turns);

void rig_pause(struct rig *rig);
void rig_resume(struct rig *rig);
/* Leaves the device paused. */
struct buffer rig_save(struct rig *rig);
/* Replaces the loop and the device with new ones on the same files and RAM. */
void rig_rebuild(struct rig *rig);
int rig_load(struct rig *rig, const void *data, size_t len, struct error *err);
/* Save, rebuild, load and resume. */
void rig_migrate(struct rig *rig);
