#include "devices/virtio/blk.h"

#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/proto/disk_range.h"

#define BOUNCE_SIZE (16 * KIB)
#define SPACE_RETRY_MS 500
/* Not a virtio status: the ring has the request, and its completion will give one. */
#define STATUS_PENDING 0xff

struct blk {
	struct virtio_device device;
	int fd;
	unsigned slot;
	uint64_t sectors;
	uint64_t sectors_told; /* fewer, until a guest that was saved with a smaller disk runs */
	struct change_map *changes; /* NULL until somebody asks */
	unsigned direct_alignment;
	char serial[VIRTIO_BLK_ID_BYTES];
	struct limiter limiter;
	unsigned first_queue;
	struct request *clearing; /* the discard or write of zeroes that is under way, or NULL */
	uint64_t clear_end;
	struct loop_task clear_step;
	bool waits_for_space;
	int read_log_fd;
	unsigned reads_to_log;
	STAILQ_HEAD(, loop_op) out_of_space;
	struct loop_task retry;
	bool head_in_use[VIRTIO_QUEUES_MAX][VIRTQ_SIZE_MAX];
};

struct request {
	struct loop_op op;
	struct blk *blk;
	unsigned queue;
	uint16_t head;
	uint8_t *status;
	uint32_t type;
	uint32_t room;	  /* in the guest's buffers, before the status */
	uint32_t written; /* of that, if it succeeds */
	uint64_t offset;
	struct iov_list data; /* what is left to move */
	void *bounce;	      /* stands in for buffers that O_DIRECT would refuse */
	struct iovec iov[];
};

static struct blk *blk_of(struct virtio_device *device)
{
	return container_of(device, struct blk, device);
}

static bool is_read_only(const struct blk *blk)
{
	return blk->device.offered_features & BIT(VIRTIO_BLK_F_RO);
}

/* Section 5.2.6.2: a driver that declined to flush is owed durable writes. */
static bool writes_through(const struct blk *blk)
{
	return blk->device.offered_features & ~blk->device.features & BIT(VIRTIO_BLK_F_FLUSH);
}

static void finish(struct request *request, uint8_t status)
{
	struct virtio_device *device = &request->blk->device;
	uint32_t written = status == VIRTIO_BLK_S_OK ? request->written : 0;

	*request->status = status;
	/* The length vouches for every byte up to it, so a status after a gap does not count. */
	virtq_push(&device->queues[request->queue], request->head,
		   written + (written == request->room));
	device->counters[BLK_ERRORS] += status != VIRTIO_BLK_S_OK;
	device->in_flight--;
	request->blk->head_in_use[request->queue][request->head] = false;
	free(request->bounce);
	free(request);
}

static void prepare(struct loop_op *op, struct io_uring_sqe *sqe)
{
	struct request *request = container_of(op, struct request, op);
	struct iov_list *data = &request->data;
	bool is_write = request->type == VIRTIO_BLK_T_OUT;
	unsigned slot = request->blk->slot;

	if (request->type == VIRTIO_BLK_T_FLUSH) {
		io_uring_prep_fsync(sqe, slot, IORING_FSYNC_DATASYNC);
		return;
	}
	if (request->bounce || data->count == 1) {
		size_t len = request->bounce ? MIN(data->len, BOUNCE_SIZE) : data->len;

		if (request->bounce && is_write)
			iov_read_at(data, 0, request->bounce, len);
		io_uring_prep_rw(is_write ? IORING_OP_WRITE : IORING_OP_READ, sqe, slot,
				 request->bounce ?: data->iov->iov_base, len, request->offset);
	} else {
		io_uring_prep_rw(is_write ? IORING_OP_WRITEV : IORING_OP_READV, sqe, slot,
				 data->iov, data->count, request->offset);
	}
	if (is_write && writes_through(request->blk))
		sqe->rw_flags = RWF_DSYNC;
}

static bool is_out_of_space(int code)
{
	return code == ENOSPC || code == EDQUOT;
}

static void retry(struct loop_task *task)
{
	struct blk *blk = container_of(task, struct blk, retry);

	for (struct loop_op *op; (op = STAILQ_FIRST(&blk->out_of_space));) {
		STAILQ_REMOVE_HEAD(&blk->out_of_space, link);
		loop_submit(&blk->device.board->loop, op);
	}
	blk->device.is_out_of_space = false;
}

static bool wait_for_space(struct request *request, int result)
{
	struct blk *blk = request->blk;

	/* A sync that has failed has lost data, and would not fail again. */
	if (!blk->waits_for_space || request->type != VIRTIO_BLK_T_OUT || !is_out_of_space(-result))
		return false;
	blk->device.counters[BLK_WAITS_FOR_SPACE]++;
	blk->device.is_out_of_space = true;
	STAILQ_INSERT_TAIL(&blk->out_of_space, &request->op, link);
	loop_schedule(&blk->device.board->loop, &blk->retry, clock_deadline(SPACE_RETRY_MS));
	return true;
}

/* Only once the file has it, and before the guest hears of that. */
static void note_change(const struct blk *blk, uint64_t offset, uint64_t len)
{
	if (blk->changes)
		change_map_mark(blk->changes, (struct disk_range){ offset, len });
}

static void complete(struct loop_op *op, int result, unsigned flags)
{
	struct request *request = container_of(op, struct request, op);
	struct virtio_device *device = &request->blk->device;

	if (request->type == VIRTIO_BLK_T_OUT)
		note_change(request->blk, request->offset, request->data.len);

	if (result > 0) {
		if (request->bounce && request->type == VIRTIO_BLK_T_IN)
			iov_write_at(&request->data, 0, request->bounce, result);
		iov_skip(&request->data, result);
		request->offset += result;
	}
	/* The guest cannot be told of a partial transfer: it is finished or it fails. */
	if (result == -EINTR || (result > 0 && request->data.len)) {
		loop_submit(&device->board->loop, op);
		return;
	}
	if (wait_for_space(request, result))
		return;
	finish(request, result < 0 || request->data.len ? VIRTIO_BLK_S_IOERR : VIRTIO_BLK_S_OK);
	virtio_schedule(device);
}

static uint8_t submit(struct request *request)
{
	request->op = (struct loop_op){ .prepare = prepare, .complete = complete };
	loop_submit(&request->blk->device.board->loop, &request->op);
	return STATUS_PENDING;
}

static bool is_on_disk(const struct blk *blk, uint64_t sector, uint64_t count)
{
	return sector <= blk->sectors && count <= blk->sectors - sector;
}

static bool is_aligned(const struct iov_list *data, unsigned alignment)
{
	for (unsigned i = 0; i < data->count; i++)
		if (((uintptr_t)data->iov[i].iov_base | data->iov[i].iov_len) & (alignment - 1))
			return false;
	return true;
}

static void log_read(struct blk *blk, struct disk_range range)
{
	bool is_logged = write(blk->read_log_fd, &range, sizeof(range)) == sizeof(range);

	blk->reads_to_log = is_logged ? blk->reads_to_log - 1 : 0;
}

static uint8_t start_transfer(struct request *request, uint64_t sector, const struct iov_list *data)
{
	struct blk *blk = request->blk;
	bool is_write = request->type == VIRTIO_BLK_T_OUT;

	if (data->len % BLK_SECTOR || !is_on_disk(blk, sector, data->len / BLK_SECTOR) ||
	    (is_write && is_read_only(blk)))
		return VIRTIO_BLK_S_IOERR;
	if (!data->len)
		return VIRTIO_BLK_S_OK;
	if (blk->direct_alignment && !is_aligned(data, blk->direct_alignment)) {
		request->bounce = aligned_alloc(BOUNCE_SIZE, BOUNCE_SIZE);
		if (!request->bounce)
			return VIRTIO_BLK_S_IOERR;
	}
	memcpy(request->iov, data->iov, data->count * sizeof(struct iovec));
	request->data = (struct iov_list){ request->iov, data->count, data->len };
	request->offset = sector * BLK_SECTOR;
	request->written = is_write ? 0 : data->len;
	blk->device.counters[is_write ? BLK_WRITES : BLK_READS]++;
	blk->device.counters[is_write ? BLK_WRITE_BYTES : BLK_READ_BYTES] += data->len;
	if (!is_write && blk->reads_to_log)
		log_read(blk, (struct disk_range){ request->offset, data->len });
	return submit(request);
}

/* Writes are acknowledged only on completion, so a sync that starts now covers them all. */
static uint8_t start_flush(struct request *request)
{
	request->type = VIRTIO_BLK_T_FLUSH;
	return is_read_only(request->blk) ? VIRTIO_BLK_S_OK : submit(request);
}

/*
 * fallocate stays off the ring, where its mode could not be filtered. Zeroes are always a hole:
 * blocks that were only reserved would let a guest fill the host's disk in a moment.
 */
static uint8_t clear_range(const struct blk *blk, uint64_t offset, uint64_t len)
{
	int result = fallocate(blk->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, len);

	note_change(blk, offset, len);
	if (result == 0)
		return VIRTIO_BLK_S_OK;
	/* The driver then writes the zeroes, and writes can wait. */
	if (errno == EOPNOTSUPP || (blk->waits_for_space && is_out_of_space(errno)))
		return VIRTIO_BLK_S_UNSUPP;
	return VIRTIO_BLK_S_IOERR;
}

/* A task of its own, since it must go on while the device is paused or being reset. */
static void clear_step(struct loop_task *task)
{
	struct blk *blk = container_of(task, struct blk, clear_step);
	struct request *request = blk->clearing;
	/* A block that two steps shared would be freed by neither. */
	uint64_t end = MIN(ALIGN_UP(request->offset + 1, BLK_CLEAR_STEP), blk->clear_end);
	uint8_t status = clear_range(blk, request->offset, end - request->offset);

	request->offset = end;
	if (status == VIRTIO_BLK_S_OK && end < blk->clear_end) {
		loop_schedule(&blk->device.board->loop, task, 0);
		return;
	}
	blk->clearing = NULL;
	if (status == VIRTIO_BLK_S_OK && writes_through(blk))
		status = start_flush(request);
	if (status != STATUS_PENDING)
		finish(request, status);
	virtio_schedule(&blk->device);
}

static uint8_t start_clear(struct request *request, struct iov_list *data)
{
	struct blk *blk = request->blk;
	bool is_discard = request->type == VIRTIO_BLK_T_DISCARD;
	uint32_t known_flags = is_discard ? 0 : VIRTIO_BLK_WRITE_ZEROES_FLAG_UNMAP;
	struct virtio_blk_discard_write_zeroes range;

	if (data->len != sizeof(range) || !iov_read(data, &range, data->len))
		return VIRTIO_BLK_S_IOERR;
	if (range.flags & ~known_flags)
		return VIRTIO_BLK_S_UNSUPP;
	if (is_read_only(blk) || range.num_sectors > BLK_CLEAR_SECTORS_MAX ||
	    !is_on_disk(blk, range.sector, range.num_sectors))
		return VIRTIO_BLK_S_IOERR;
	if (!range.num_sectors)
		return VIRTIO_BLK_S_OK;

	blk->device.counters[is_discard ? BLK_DISCARDS : BLK_WRITE_ZEROES]++;
	request->offset = range.sector * BLK_SECTOR;
	blk->clear_end = (range.sector + range.num_sectors) * BLK_SECTOR;
	blk->clearing = request;
	loop_schedule(&blk->device.board->loop, &blk->clear_step, 0);
	return STATUS_PENDING;
}

static uint8_t start(struct request *request, struct virtq_chain *chain)
{
	struct blk *blk = request->blk;
	struct virtio_blk_outhdr header;

	if (!iov_read(&chain->readable, &header, sizeof(header)))
		return VIRTIO_BLK_S_IOERR;
	request->type = header.type;
	switch (header.type) {
	case VIRTIO_BLK_T_IN:
		return chain->readable.len
			       ? VIRTIO_BLK_S_IOERR
			       : start_transfer(request, header.sector, &chain->writable);
	case VIRTIO_BLK_T_OUT:
		return chain->writable.len
			       ? VIRTIO_BLK_S_IOERR
			       : start_transfer(request, header.sector, &chain->readable);
	case VIRTIO_BLK_T_FLUSH:
		blk->device.counters[BLK_FLUSHES]++;
		return start_flush(request);
	case VIRTIO_BLK_T_GET_ID:
		request->written = MIN(chain->writable.len, sizeof(blk->serial));
		iov_write(&chain->writable, blk->serial, request->written);
		return VIRTIO_BLK_S_OK;
	case VIRTIO_BLK_T_DISCARD:
	case VIRTIO_BLK_T_WRITE_ZEROES:
		return start_clear(request, &chain->readable);
	default:
		return VIRTIO_BLK_S_UNSUPP;
	}
}

static bool take_request(struct blk *blk, unsigned queue_index)
{
	struct virtq *queue = &blk->device.queues[queue_index];
	struct virtq_chain *chain = &blk->device.chain;

	if (!virtq_pop(queue, chain))
		return false;
	if (!chain->writable.len)
		return virtq_fail(queue, "request has no room for a status");
	if (blk->head_in_use[queue_index][chain->head])
		return virtq_fail(queue, "request is offered again while it is in flight");

	const struct iovec *last = &chain->writable.iov[chain->writable.count - 1];
	unsigned buffers = MAX(chain->readable.count, chain->writable.count);
	struct request *request = xcalloc(1, sizeof(*request) + buffers * sizeof(struct iovec));

	request->blk = blk;
	request->queue = queue_index;
	request->head = chain->head;
	request->status = (uint8_t *)last->iov_base + last->iov_len - 1;
	iov_truncate(&chain->writable, chain->writable.len - 1);
	request->room = chain->writable.len;
	blk->head_in_use[queue_index][chain->head] = true;
	blk->device.in_flight++;

	uint8_t status = start(request, chain);

	limiter_charge(&blk->limiter, request->data.len);
	if (status != STATUS_PENDING)
		finish(request, status);
	return true;
}

static void tell_size(struct blk *blk)
{
	blk->sectors_told = blk->sectors;
	virtio_change_config(&blk->device, offsetof(struct virtio_blk_config, capacity),
			     &blk->sectors, sizeof(blk->sectors));
}

/* Takes one request from each queue in turn, so that a limit is shared fairly. */
static void service(struct virtio_device *device)
{
	struct blk *blk = blk_of(device);
	unsigned empty_in_a_row = 0;

	if (blk->sectors_told != blk->sectors)
		tell_size(blk);
	for (unsigned taken = 0; empty_in_a_row < device->queue_count && !blk->clearing;) {
		unsigned index = blk->first_queue;

		if (taken == VIRTIO_BUDGET) {
			virtio_schedule(device);
			return;
		}
		if (!virtq_has_chain(&device->queues[index])) {
			empty_in_a_row++;
		} else if (!limiter_admits(&blk->limiter, &device->board->loop, &device->task)) {
			device->counters[BLK_THROTTLED]++;
			return;
		} else {
			take_request(blk, index);
			empty_in_a_row = 0;
			taken++;
		}
		blk->first_queue = (index + 1) % device->queue_count;
	}
}

static void transfer(struct virtio_device *device, struct state *state)
{
	struct blk *blk = blk_of(device);
	state_value(state, blk->sectors_told);
	if (blk->sectors_told > blk->sectors && !state->failed) {
		state->failed = true;
		error_set(state->err, 0,
			  "disk %.20s is smaller than when the snapshot was taken; use a copy of "
			  "the disk from that moment",
			  blk->serial);
	}
	limiter_transfer(&blk->limiter, state);
}

static void destroy(struct virtio_device *device)
{
	free(blk_of(device)->changes);
	free(blk_of(device));
}

const struct virtio_type blk_type = {
	.name = "blk",
	.id = VIRTIO_ID_BLOCK,
	.features = BIT(VIRTIO_BLK_F_SEG_MAX) | BIT(VIRTIO_BLK_F_BLK_SIZE) | BIT(VIRTIO_BLK_F_MQ) |
		    BIT(VIRTIO_BLK_F_RO) | BIT(VIRTIO_BLK_F_FLUSH) | BIT(VIRTIO_BLK_F_DISCARD) |
		    BIT(VIRTIO_BLK_F_WRITE_ZEROES),
	.request_queues = UINT32_MAX,
	.counter_names = (const char *const[]){ "reads", "read_bytes", "writes", "write_bytes",
						"flushes", "discards", "write_zeroes", "errors",
						"throttled", "waits_for_space", NULL },
	.service = service,
	.transfer = transfer,
	.destroy = destroy,
};

static void describe(struct blk *blk, const struct blk_config *config)
{
	struct virtio_device *device = &blk->device;
	struct virtio_blk_config space = {
		.capacity = blk->sectors,
		.seg_max = VIRTQ_SIZE_MAX - 2, /* the header and the status take one each */
		.blk_size = MAX(BLK_SECTOR, config->direct_alignment),
		.num_queues = config->queue_count,
		.max_discard_sectors = BLK_CLEAR_SECTORS_MAX,
		.max_discard_seg = 1,
		.discard_sector_alignment = 4096 / BLK_SECTOR,
		.max_write_zeroes_sectors = BLK_CLEAR_SECTORS_MAX,
		.max_write_zeroes_seg = 1,
		.write_zeroes_may_unmap = 1,
	};

	device->config_size = offsetof(struct virtio_blk_config, write_zeroes_may_unmap) + 4;
	memcpy(device->config, &space, device->config_size);
	if (config->read_only)
		device->offered_features &=
			~(BIT(VIRTIO_BLK_F_DISCARD) | BIT(VIRTIO_BLK_F_WRITE_ZEROES));
	else
		device->offered_features &= ~BIT(VIRTIO_BLK_F_RO);
	if (!config->offer_flush)
		device->offered_features &= ~BIT(VIRTIO_BLK_F_FLUSH);
}

struct virtio_device *blk_create(struct board *board, const struct blk_config *config,
				 struct error *err)
{
	int64_t size = file_size(config->fd);

	if (size < 0) {
		error_set(err, errno, "a disk must be a regular file or a block device");
		return NULL;
	}

	struct blk *blk = xcalloc(1, sizeof(*blk));
	int slot;

	if (virtio_init(&blk->device, &blk_type, board, config->queue_count, err) < 0 ||
	    (slot = loop_add_file(&board->loop, config->fd, err)) < 0) {
		virtio_destroy(&blk->device);
		return NULL;
	}
	blk->fd = config->fd;
	blk->slot = slot;
	blk->waits_for_space = config->waits_for_space;
	STAILQ_INIT(&blk->out_of_space);
	blk->retry.run = retry;
	blk->clear_step.run = clear_step;
	blk->sectors = blk->sectors_told = size / BLK_SECTOR;
	blk->direct_alignment = config->direct_alignment;
	memcpy(blk->serial, config->serial, strnlen(config->serial, sizeof(blk->serial)));
	limiter_set(&blk->limiter, &config->limits);
	describe(blk, config);
	return &blk->device;
}

void blk_set_limits(struct virtio_device *device, const struct limiter_rates *limits)
{
	limiter_set(&blk_of(device)->limiter, limits);
	virtio_schedule(device);
}

void blk_log_reads(struct virtio_device *device, int fd)
{
	blk_of(device)->read_log_fd = fd;
	blk_of(device)->reads_to_log = READ_LOG_MAX;
}

struct change_map *blk_take_changes(struct virtio_device *device)
{
	struct blk *blk = blk_of(device);
	uint64_t size = blk->sectors * BLK_SECTOR;
	struct change_map *changes = blk->changes;

	if (!changes)
		change_map_mark(changes = change_map_new(size), (struct disk_range){ 0, size });
	blk->changes = change_map_new(size);
	return changes;
}

int blk_replace_disk(struct virtio_device *device, int fd, uint64_t size, struct error *err)
{
	struct blk *blk = blk_of(device);

	if (loop_replace_file(&device->board->loop, blk->slot, fd, err) < 0)
		return -1;
	blk->fd = fd;
	blk->sectors = size / BLK_SECTOR;
	free(blk->changes);
	blk->changes = NULL;
	tell_size(blk);
	return 0;
}
