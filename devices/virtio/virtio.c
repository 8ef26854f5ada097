#include "devices/virtio/virtio.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

#define FAULTS_LOGGED 4

enum {
	STATUS_DRIVER = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER,
	STATUS_FEATURES_OK = STATUS_DRIVER | VIRTIO_CONFIG_S_FEATURES_OK,
	STATUS_RUNNING = STATUS_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK,
};

static bool is_running(const struct virtio_device *device)
{
	return device->status == STATUS_RUNNING && !device->resetting;
}

static void interrupt(struct virtio_device *device, int queue)
{
	device->interrupts++;
	device->transport->interrupt(device->transport, queue);
}

static void stop_until_reset(struct virtio_device *device, const char *why)
{
	if (device->faults++ < FAULTS_LOGGED)
		log_line("virtio-%s stopped until the guest resets it: %s", device->type->name,
			 why);
	device->status |= VIRTIO_CONFIG_S_NEEDS_RESET;
	interrupt(device, VIRTIO_CONFIG_CHANGED);
}

static void finish_reset(struct virtio_device *device)
{
	if (device->type->reset)
		device->type->reset(device);
	for (unsigned i = 0; i < device->queue_count; i++)
		virtq_reset(&device->queues[i]);
	memset(device->moderations, 0, sizeof(device->moderations));
	device->features = 0;
	device->status = 0;
	device->resetting = false;
	device->transport->reset(device->transport);
}

/* A driver that has just been served often asks again, and then need not leave the guest. */
static enum driver_pace await_request(struct virtio_device *device, unsigned index, bool has_moved)
{
	struct virtq *queue = &device->queues[index];

	if (!(device->type->request_queues & BIT(index)) || !is_running(device) || device->paused)
		return DRIVER_UNWATCHED;
	if (!has_moved)
		return DRIVER_STALLED;
	if (!queue->is_drained ||
	    !loop_spin_on(
		    &device->board->loop,
		    (struct loop_spot){ &queue->avail->idx, queue->next_avail, &device->task }))
		return DRIVER_UNWATCHED;
	virtq_decline_kick(queue);
	return DRIVER_BUSY;
}

/* It changes whenever a chain is taken or published. */
static unsigned position(const struct virtio_device *device)
{
	unsigned sum = 0;

	for (unsigned i = 0; i < device->queue_count; i++)
		sum += device->queues[i].next_avail + device->queues[i].published_used;
	return sum;
}

static void service(struct loop_task *task)
{
	struct virtio_device *device = container_of(task, struct virtio_device, task);
	unsigned before = position(device);

	if (device->resetting) {
		if (!device->in_flight)
			finish_reset(device);
		return;
	}
	if (is_running(device) && !device->paused)
		device->type->service(device);
	for (unsigned i = 0; i < device->queue_count; i++)
		device->moderations[i].is_owed |= virtq_publish(&device->queues[i]);

	bool has_moved = position(device) != before;

	for (unsigned i = 0; i < device->queue_count; i++) {
		struct virtq *queue = &device->queues[i];

		if (moderation_releases(&device->moderations[i], queue,
					await_request(device, i, has_moved)))
			interrupt(device, i);
		if (queue->fault && is_running(device))
			stop_until_reset(device, queue->fault);
	}
}

int virtio_init(struct virtio_device *device, const struct virtio_type *type, struct board *board,
		unsigned queue_count, struct error *err)
{
	device->type = type;
	device->board = board;
	device->offered_features = VIRTIO_COMMON_FEATURES | type->features;
	device->queue_count = queue_count;
	device->paused = true;
	device->task.run = service;
	for (unsigned i = 0; i < queue_count; i++)
		virtq_reset(&device->queues[i]);

	device->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (device->kick_fd < 0)
		return error_set(err, errno, "create an eventfd");

	int slot = loop_add_file(&board->loop, device->kick_fd, err);

	if (slot < 0)
		return -1;
	loop_watch_init(&device->kick, &board->loop, slot, POLLIN, &device->task);
	device->kick.repeats = true;
	loop_watch_arm(&device->kick);
	return 0;
}

void virtio_destroy(struct virtio_device *device)
{
	close_fd(&device->kick_fd);
	device->type->destroy(device);
}

void virtio_schedule(struct virtio_device *device)
{
	loop_schedule(&device->board->loop, &device->task, 0);
}

/* Gives the reason for a failure, or NULL. */
static const char *activate(struct virtio_device *device)
{
	for (unsigned i = 0; i < device->queue_count; i++) {
		struct virtq *queue = &device->queues[i];

		if (queue->enabled && !virtq_activate(queue, &device->board->ram, device->features))
			return queue->fault;
	}
	if (device->type->activate && !device->type->activate(device))
		return "the host refused the negotiated features";
	return NULL;
}

static bool features_are_acceptable(const struct virtio_device *device)
{
	return virtio_has(device, VIRTIO_F_VERSION_1) &&
	       !(device->features & ~device->offered_features);
}

static bool is_next_step(const struct virtio_device *device, uint8_t status)
{
	switch (device->status) {
	case 0:
		return status == VIRTIO_CONFIG_S_ACKNOWLEDGE || status == STATUS_DRIVER;
	case VIRTIO_CONFIG_S_ACKNOWLEDGE:
		return status == STATUS_DRIVER;
	case STATUS_DRIVER:
		return status == STATUS_FEATURES_OK && features_are_acceptable(device);
	case STATUS_FEATURES_OK:
		return status == STATUS_RUNNING;
	default:
		return false;
	}
}

void virtio_set_status(struct virtio_device *device, uint8_t status)
{
	if (device->resetting)
		return;
	if (status == 0) {
		/* The status reads as 0 only once the kernel has let go of the guest's buffers. */
		device->resetting = true;
		if (!device->in_flight)
			finish_reset(device);
	} else if (status & VIRTIO_CONFIG_S_FAILED) {
		device->status |= VIRTIO_CONFIG_S_FAILED;
	} else if (is_next_step(device, status)) {
		device->status = status;
		if (status != STATUS_RUNNING)
			return;

		const char *failure = activate(device);

		if (failure)
			stop_until_reset(device, failure);
		else
			virtio_schedule(device);
	}
}

void virtio_set_features(struct virtio_device *device, uint32_t word_index, uint32_t word)
{
	if (device->status != STATUS_DRIVER || word_index > 1)
		return;
	device->features &= ~((uint64_t)UINT32_MAX << (32 * word_index));
	device->features |= (uint64_t)word << (32 * word_index);
}

struct virtq *virtio_configurable_queue(struct virtio_device *device, unsigned index)
{
	if (device->status != STATUS_FEATURES_OK || index >= device->queue_count ||
	    device->queues[index].enabled)
		return NULL;
	return &device->queues[index];
}

void virtio_access_config(struct virtio_device *device, const struct access *access)
{
	if (!access->is_write && access_fits(access, device->config_size)) {
		memcpy(access->data, device->config + access->offset, access->len);
		/* Not at each change, since 256 of them would look like none. */
		device->config_generation += device->config_changed;
		device->config_changed = false;
	}
	if (access->is_write && device->type->write_config)
		device->type->write_config(device, access);
}

void virtio_change_config(struct virtio_device *device, size_t offset, const void *value,
			  size_t size)
{
	memcpy(device->config + offset, value, size);
	device->config_changed = true;
	if (is_running(device))
		interrupt(device, VIRTIO_CONFIG_CHANGED);
}

void virtio_pause(struct virtio_device *device)
{
	device->paused = true;
	if (device->type->pause)
		device->type->pause(device);
}

bool virtio_is_idle(const struct virtio_device *device)
{
	for (unsigned i = 0; i < device->queue_count; i++) {
		const struct virtq *queue = &device->queues[i];

		if (queue->ram && queue->published_used != queue->next_used)
			return false;
	}
	return !device->in_flight && !device->resetting;
}

/* Kicks and interrupts on their way are in eventfds, not in a snapshot, so assume both. */
void virtio_resume(struct virtio_device *device)
{
	device->paused = false;
	if (!is_running(device))
		return;
	for (unsigned i = 0; i < device->queue_count; i++)
		if (device->queues[i].enabled && virtq_unseen(&device->queues[i]))
			interrupt(device, i);
	virtio_schedule(device);
}

static void transfer_queue(struct virtq *queue, struct state *state)
{
	state_value(state, queue->size);
	state_bool(state, &queue->enabled);
	state_value(state, queue->desc_address);
	state_value(state, queue->avail_address);
	state_value(state, queue->used_address);
	state_value(state, queue->next_avail);
	state_value(state, queue->next_used);
}

void virtio_transfer(struct virtio_device *device, struct state *state)
{
	uint16_t id = device->type->id, queue_count = device->queue_count;

	state_value(state, id);
	state_value(state, queue_count);
	state_check(state, id == device->type->id && queue_count == device->queue_count, "device");
	state_value(state, device->status);
	state_value(state, device->features);
	for (unsigned i = 0; i < device->queue_count; i++)
		transfer_queue(&device->queues[i], state);
	device->type->transfer(device, state);

	if (!state->loading)
		return;
	if (device->status & VIRTIO_CONFIG_S_FEATURES_OK)
		state_check(state, features_are_acceptable(device), "set of virtio features");
	if (is_running(device) && !state->failed) {
		const char *failure = activate(device);

		if (!state_check(state, !failure, "virtio device"))
			error_remedy(state->err, "%s", failure);
	}
}
