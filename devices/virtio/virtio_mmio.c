#include "devices/virtio/virtio_mmio.h"

#include <linux/virtio_mmio.h>

#define MAGIC 0x74726976 /* "virt" */
#define VERSION 2

static void interrupt(struct virtio_transport *transport, int queue)
{
	struct virtio_mmio *mmio = container_of(transport, struct virtio_mmio, transport);
	struct board *board = mmio->device->board;

	mmio->interrupt_status |=
		queue == VIRTIO_CONFIG_CHANGED ? VIRTIO_MMIO_INT_CONFIG : VIRTIO_MMIO_INT_VRING;
	board->ops->raise_line(board, mmio->line);
}

static void reset(struct virtio_transport *transport)
{
	struct virtio_mmio *mmio = container_of(transport, struct virtio_mmio, transport);

	mmio->offered_select = mmio->accepted_select = mmio->queue_select = 0;
	mmio->interrupt_status = 0;
}

static uint32_t read_register(const struct virtio_mmio *mmio, uint64_t offset)
{
	const struct virtio_device *device = mmio->device;
	bool has_queue = mmio->queue_select < device->queue_count;

	switch (offset) {
	case VIRTIO_MMIO_MAGIC_VALUE:
		return MAGIC;
	case VIRTIO_MMIO_VERSION:
		return VERSION;
	case VIRTIO_MMIO_DEVICE_ID:
		return device->type->id;
	case VIRTIO_MMIO_DEVICE_FEATURES:
		return virtio_feature_word(device->offered_features, mmio->offered_select);
	case VIRTIO_MMIO_QUEUE_NUM_MAX:
		return has_queue ? VIRTQ_SIZE_MAX : 0;
	case VIRTIO_MMIO_QUEUE_READY:
		return has_queue && device->queues[mmio->queue_select].enabled;
	case VIRTIO_MMIO_INTERRUPT_STATUS:
		return mmio->interrupt_status;
	case VIRTIO_MMIO_STATUS:
		return device->status;
	case VIRTIO_MMIO_SHM_LEN_LOW: /* all ones: there is no shared memory region */
	case VIRTIO_MMIO_SHM_LEN_HIGH:
	case VIRTIO_MMIO_SHM_BASE_LOW:
	case VIRTIO_MMIO_SHM_BASE_HIGH:
		return UINT32_MAX;
	case VIRTIO_MMIO_CONFIG_GENERATION:
		return device->config_generation;
	default:
		return 0;
	}
}

static void set_half(uint64_t *address, uint64_t offset, uint32_t value)
{
	unsigned shift = offset & 4 ? 32 : 0;

	*address = (*address & ~((uint64_t)UINT32_MAX << shift)) | (uint64_t)value << shift;
}

static void write_queue(struct virtq *queue, uint64_t offset, uint32_t value)
{
	switch (offset) {
	case VIRTIO_MMIO_QUEUE_NUM:
		queue->size = MIN(value, UINT16_MAX);
		break;
	case VIRTIO_MMIO_QUEUE_READY:
		queue->enabled = value == 1;
		break;
	case VIRTIO_MMIO_QUEUE_DESC_LOW:
	case VIRTIO_MMIO_QUEUE_DESC_HIGH:
		set_half(&queue->desc_address, offset, value);
		break;
	case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
	case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
		set_half(&queue->avail_address, offset, value);
		break;
	case VIRTIO_MMIO_QUEUE_USED_LOW:
	case VIRTIO_MMIO_QUEUE_USED_HIGH:
		set_half(&queue->used_address, offset, value);
		break;
	}
}

static void write_register(struct virtio_mmio *mmio, uint64_t offset, uint32_t value)
{
	struct virtq *queue = virtio_configurable_queue(mmio->device, mmio->queue_select);

	switch (offset) {
	case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
		mmio->offered_select = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
		mmio->accepted_select = value;
		break;
	case VIRTIO_MMIO_DRIVER_FEATURES:
		virtio_set_features(mmio->device, mmio->accepted_select, value);
		break;
	case VIRTIO_MMIO_QUEUE_SEL:
		mmio->queue_select = value;
		break;
	case VIRTIO_MMIO_QUEUE_NOTIFY: /* only where the doorbell did not catch it */
		virtio_schedule(mmio->device);
		break;
	case VIRTIO_MMIO_INTERRUPT_ACK:
		mmio->interrupt_status &= ~value;
		break;
	case VIRTIO_MMIO_STATUS:
		if (value <= UINT8_MAX)
			virtio_set_status(mmio->device, value);
		break;
	default:
		if (queue)
			write_queue(queue, offset, value);
	}
}

void virtio_mmio_access(struct virtio_mmio *mmio, const struct access *access)
{
	struct access config = *access;

	config.offset -= VIRTIO_MMIO_CONFIG;
	if (access->offset >= VIRTIO_MMIO_CONFIG)
		virtio_access_config(mmio->device, &config);
	else if (access->len == 4 && access->is_write)
		write_register(mmio, access->offset, access_value(access));
	else if (access->len == 4)
		access_reply(access, read_register(mmio, access->offset));
}

void virtio_mmio_init(struct virtio_mmio *mmio, struct virtio_device *device, uint64_t address,
		      unsigned line)
{
	struct board *board = device->board;

	*mmio = (struct virtio_mmio){ { interrupt, reset }, device, .line = line };
	device->transport = &mmio->transport;
	board->ops->set_doorbell(board, device->kick_fd, address + VIRTIO_MMIO_QUEUE_NOTIFY, true);
}

void virtio_mmio_transfer(struct virtio_mmio *mmio, struct state *state)
{
	state_value(state, mmio->offered_select);
	state_value(state, mmio->accepted_select);
	state_value(state, mmio->queue_select);
	state_value(state, mmio->interrupt_status);
	virtio_transfer(mmio->device, state);
}
