#include "tests/unit/rig/driver.h"

#include <linux/virtio_blk.h>
#include <linux/virtio_vsock.h>
#include <string.h>
#include <sys/socket.h>

#include "devices/virtio/net.h"
#include "devices/virtio/vsock.h"
#include "lib/base/clock.h"

uint64_t driver_offered_features(struct rig *rig)
{
	uint64_t features = 0;

	for (unsigned word = 0; word < 2; word++) {
		transport_write(rig, REG_OFFERED_SELECT, word);
		features |= (uint64_t)transport_read(rig, REG_OFFERED) << (32 * word);
	}
	return features;
}

void driver_accept_features(struct rig *rig, uint64_t features)
{
	rig->features = features;
	for (unsigned word = 0; word < 2; word++) {
		transport_write(rig, REG_ACCEPTED_SELECT, word);
		transport_write(rig, REG_ACCEPTED, features >> (32 * word));
	}
}

void driver_negotiate(struct rig *rig)
{
	transport_enable(rig);
	transport_write(rig, REG_STATUS, 0);
	rig_settle(rig);
	require(transport_read(rig, REG_STATUS) == 0);
	transport_write(rig, REG_STATUS, VIRTIO_CONFIG_S_ACKNOWLEDGE);
	transport_write(rig, REG_STATUS, STATUS_FOUND);
	driver_accept_features(rig, driver_offered_features(rig) & ~rig->options.declined_features);
	transport_write(rig, REG_STATUS, STATUS_NEGOTIATED);
	require(transport_read(rig, REG_STATUS) == STATUS_NEGOTIATED);
	transport_assign_interrupts(rig);
}

struct ring_addresses driver_ring_addresses(unsigned queue)
{
	uint64_t start = queue * DRIVER_RING_SPACE;

	return (struct ring_addresses){ start, start + 0x1000, start + 0x2000 };
}

void driver_place_queue(struct rig *rig, unsigned queue, uint16_t size, struct ring_addresses at)
{
	transport_write(rig, REG_QUEUE_SELECT, queue);
	transport_write(rig, REG_QUEUE_SIZE, size);
	transport_write(rig, REG_DESC_LOW, at.desc);
	transport_write(rig, REG_DESC_HIGH, at.desc >> 32);
	transport_write(rig, REG_AVAIL_LOW, at.avail);
	transport_write(rig, REG_AVAIL_HIGH, at.avail >> 32);
	transport_write(rig, REG_USED_LOW, at.used);
	transport_write(rig, REG_USED_HIGH, at.used >> 32);
	transport_write(rig, REG_QUEUE_READY, 1);
}

void driver_set_up_queues(struct rig *rig)
{
	for (unsigned i = 0; i < rig->device->queue_count; i++) {
		struct ring_addresses at = driver_ring_addresses(i);

		memset(rig_ram(rig, at.desc), 0, DRIVER_RING_SPACE);
		rig->queues[i] = (struct rig_queue){
			.size = rig->options.queue_size ?: VIRTQ_SIZE_MAX,
			.desc = rig_ram(rig, at.desc),
			.avail = rig_ram(rig, at.avail),
			.used = rig_ram(rig, at.used),
		};
		driver_place_queue(rig, i, rig->queues[i].size, at);
	}
}

void driver_go_live(struct rig *rig)
{
	transport_write(rig, REG_STATUS, STATUS_LIVE);
	rig_settle(rig);
}

void driver_start(struct rig *rig)
{
	driver_negotiate(rig);
	driver_set_up_queues(rig);
	driver_go_live(rig);
	require(transport_read(rig, REG_STATUS) == STATUS_LIVE);
}

struct rig *driver_new(struct rig_options options)
{
	struct rig *rig = rig_new(options);

	driver_start(rig);
	return rig;
}

bool driver_needs_reset(struct rig *rig)
{
	return transport_read(rig, REG_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET;
}

struct vring_desc driver_readable(struct rig *rig, const void *data, uint32_t len)
{
	uint64_t address = rig->next_buffer;

	if (address < DRIVER_BUFFERS || !ram_span(&rig->board.ram, address, len))
		address = DRIVER_BUFFERS;
	rig->next_buffer = address + ALIGN_UP(len, 4096);
	if (data)
		memcpy(rig_ram(rig, address), data, len);
	return (struct vring_desc){ .addr = address, .len = len };
}

struct vring_desc driver_writable(struct rig *rig, uint32_t len)
{
	struct vring_desc desc = driver_readable(rig, NULL, len);

	desc.flags = VRING_DESC_F_WRITE;
	return desc;
}

struct vring_desc driver_indirect(struct rig *rig, const struct vring_desc *parts, unsigned count)
{
	struct vring_desc desc = driver_readable(rig, parts, count * sizeof(*parts));
	struct vring_desc *table = rig_ram(rig, desc.addr);

	for (unsigned i = 0; i + 1 < count; i++) {
		table[i].flags |= VRING_DESC_F_NEXT;
		table[i].next = i + 1;
	}
	desc.flags = VRING_DESC_F_INDIRECT;
	return desc;
}

void driver_offer_head(struct rig *rig, unsigned queue, uint16_t head)
{
	struct rig_queue *ring = &rig->queues[queue];

	ring->avail->ring[ring->next_avail++ % ring->size] = head;
	__atomic_store_n(&ring->avail->idx, ring->next_avail, __ATOMIC_RELEASE);
}

uint16_t driver_offer(struct rig *rig, unsigned queue, const struct vring_desc *parts,
		      unsigned count)
{
	struct rig_queue *ring = &rig->queues[queue];
	uint16_t head = ring->next_desc % ring->size;

	for (unsigned i = 0; i < count; i++) {
		struct vring_desc *desc = &ring->desc[ring->next_desc++ % ring->size];

		*desc = parts[i];
		if (i + 1 < count) {
			desc->flags |= VRING_DESC_F_NEXT;
			desc->next = ring->next_desc % ring->size;
		}
	}
	driver_offer_head(rig, queue, head);
	return head;
}

void driver_kick(struct rig *rig, unsigned queue)
{
	struct rig_queue *ring = &rig->queues[queue];
	uint16_t *event = (uint16_t *)&ring->used->ring[ring->size];

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!(rig->features & BIT(VIRTIO_RING_F_EVENT_IDX)) ||
	    vring_need_event(__atomic_load_n(event, __ATOMIC_RELAXED), ring->next_avail,
			     ring->kicked_at))
		transport_kick(rig, queue);
	ring->kicked_at = ring->next_avail;
}

uint16_t driver_used_count(struct rig *rig, unsigned queue)
{
	struct rig_queue *ring = &rig->queues[queue];

	return __atomic_load_n(&ring->used->idx, __ATOMIC_ACQUIRE) - ring->next_used;
}

bool driver_take_used(struct rig *rig, unsigned queue, struct vring_used_elem *used)
{
	struct rig_queue *ring = &rig->queues[queue];

	if (!driver_used_count(rig, queue)) {
		__atomic_store_n(&ring->avail->ring[ring->size], ring->next_used, __ATOMIC_RELAXED);
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		if (!driver_used_count(rig, queue))
			return false;
	}
	*used = ring->used->ring[ring->next_used++ % ring->size];
	return true;
}

struct vring_used_elem driver_wait_used(struct rig *rig, unsigned queue)
{
	uint64_t deadline = clock_deadline(RIG_PATIENCE_MS);
	struct vring_used_elem used;

	while (!driver_take_used(rig, queue, &used)) {
		require(clock_now_ns() < deadline && !driver_needs_reset(rig));
		rig_turn(rig, deadline);
	}
	return used;
}

uint32_t driver_exchange(struct rig *rig, unsigned queue, const struct vring_desc *parts,
			 unsigned count)
{
	uint16_t head = driver_offer(rig, queue, parts, count);

	driver_kick(rig, queue);

	struct vring_used_elem used = driver_wait_used(rig, queue);

	require(used.id == head);
	return used.len;
}

struct sample driver_sample(struct rig *rig)
{
	struct virtio_blk_outhdr read = { .type = VIRTIO_BLK_T_IN };
	uint8_t frame[NET_HEADER_SIZE + 60] = { 0 };
	struct virtio_vsock_hdr stray_reset = {
		.src_cid = RIG_GUEST_CID,
		.dst_cid = VSOCK_HOST_CID,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.op = VIRTIO_VSOCK_OP_RST,
	};
	struct sample sample = { .count = 1 };

	switch (rig->options.kind) {
	case DEVICE_BLK:
		sample.written = 512 + 1;
		sample.parts[0] = driver_readable(rig, &read, sizeof(read));
		sample.parts[sample.count++] = driver_writable(rig, sample.written);
		break;
	case DEVICE_NET:
		sample.queue = NET_TX;
		sample.parts[0] = driver_readable(rig, frame, sizeof(frame));
		break;
	case DEVICE_VSOCK:
		sample.queue = VSOCK_TX;
		sample.parts[0] = driver_readable(rig, &stray_reset, sizeof(stray_reset));
		break;
	case DEVICE_BALLOON:
		sample.queue = rig->device->queue_count - 1;
		sample.parts[0] = driver_writable(rig, 64);
		break;
	default:
		sample.written = 64;
		sample.parts[0] = driver_writable(rig, sample.written);
	}
	return sample;
}

void driver_empty_tap(struct rig *rig)
{
	char byte;

	while (rig->options.kind == DEVICE_NET && recv(rig->host_fd, &byte, 1, 0) > 0)
		continue;
}

void driver_check_works(struct rig *rig)
{
	struct sample sample = driver_sample(rig);

	driver_empty_tap(rig);
	require(driver_exchange(rig, sample.queue, sample.parts, sample.count) == sample.written);
}
