#include "tests/unit/rig/rig.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "devices/virtio/balloon.h"
#include "devices/virtio/blk.h"
#include "devices/virtio/net.h"
#include "devices/virtio/rng.h"
#include "devices/virtio/vsock.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "tests/unit/rig/transport.h"

#define GUARD_SIZE MIB
#define SETTLE_TURNS_MAX 100000

unsigned rig_tap_offloads;
bool rig_tap_refuses_offloads;

static struct rig *rig_of(struct board *board)
{
	return container_of(board, struct rig, board);
}

static int open_line(struct board *board, struct error *err)
{
	if (rig_of(board)->line_count == RIG_LINES_MAX)
		return error_set(err, 0, "no line is left");
	return rig_of(board)->line_count++;
}

static void route_line(struct board *board, unsigned line, uint64_t address, uint32_t data)
{
	require(line < rig_of(board)->line_count);
	rig_of(board)->lines[line].address = address;
	rig_of(board)->lines[line].data = data;
}

static void raise_line(struct board *board, unsigned line)
{
	require(line < rig_of(board)->line_count);
	rig_of(board)->lines[line].raised++;
	sem_post(&rig_of(board)->lines[line].wakeup);
}

static void set_doorbell(struct board *board, int event_fd, uint64_t address, bool attached)
{
	struct rig *rig = rig_of(board);

	require(rig->doorbell_address == (attached ? 0 : address));
	rig->doorbell_fd = event_fd;
	rig->doorbell_address = attached ? address : 0;
}

static int set_offloads(int tap_fd, unsigned offloads)
{
	rig_tap_offloads = offloads;
	return rig_tap_refuses_offloads ? -1 : 0;
}

/* Between guards, since the sanitizers do not watch the edges of a mapping. */
static struct ram_region map_region(int fd, uint64_t offset, uint64_t base, uint64_t size)
{
	uint8_t *start =
		mmap(NULL, size + 2 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(start != MAP_FAILED);
	require(mmap(start + GUARD_SIZE, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		     offset) != MAP_FAILED);
	return (struct ram_region){ base, size, start + GUARD_SIZE };
}

static void make_ram(struct rig *rig)
{
	uint64_t size = rig->options.ram_size ?: RIG_RAM_SIZE;

	rig->ram_fd = memfd_create("ram", MFD_CLOEXEC);
	require(ftruncate(rig->ram_fd, size + RIG_HIGH_RAM_SIZE) == 0);
	rig->board.ram.regions[0] = map_region(rig->ram_fd, 0, 0, size);
	rig->board.ram.regions[1] = map_region(rig->ram_fd, size, RIG_HIGH_RAM, RIG_HIGH_RAM_SIZE);
}

void *rig_ram(struct rig *rig, uint64_t address)
{
	void *host = ram_span(&rig->board.ram, address, 1);

	require(host);
	return host;
}

int rig_temporary_file(void)
{
	char path[] = "/var/tmp/sbx-test-XXXXXX";
	int fd = mkostemp(path, O_CLOEXEC);

	require(fd >= 0 && unlink(path) == 0);
	return fd;
}

static void make_packet_pair(int *one, int *other)
{
	int pair[2];

	require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
	*one = pair[0];
	*other = pair[1];
}

/* Binding to no name has the kernel choose an unused abstract one. */
static void make_listener(struct rig *rig)
{
	struct sockaddr *address = (struct sockaddr *)&rig->listener;

	rig->device_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	rig->listener.sun_family = AF_UNIX;
	rig->listener_len = sizeof(rig->listener);
	require(bind(rig->device_fd, address, sizeof(sa_family_t)) == 0);
	require(listen(rig->device_fd, SOMAXCONN) == 0);
	require(getsockname(rig->device_fd, address, &rig->listener_len) == 0);
}

static void make_files(struct rig *rig)
{
	const struct rig_options *options = &rig->options;

	rig->device_fd = rig->host_fd = rig->dial_fd = -1;
	if (options->kind == DEVICE_BLK) {
		rig->device_fd = options->disk_in_memory ? memfd_create("disk", MFD_CLOEXEC)
							 : rig_temporary_file();
		require(ftruncate(rig->device_fd, RIG_DISK_SIZE) == 0);
		/* Not every kernel has O_DIRECT in memory. The device aligns its I/O all the same.
		 */
		if (options->direct && !options->disk_in_memory)
			require(fcntl(rig->device_fd, F_SETFL, O_DIRECT) == 0);
	} else if (options->kind == DEVICE_NET) {
		make_packet_pair(&rig->device_fd, &rig->host_fd);
	} else if (options->kind == DEVICE_VSOCK) {
		make_listener(rig);
		if (!options->no_dialer)
			make_packet_pair(&rig->dial_fd, &rig->host_fd);
	}
}

static struct virtio_device *make_device(struct rig *rig, struct error *err)
{
	const struct rig_options *options = &rig->options;
	struct blk_config blk = {
		.fd = rig->device_fd,
		.serial = RIG_SERIAL,
		.queue_count = options->disk_queues ?: 1,
		.read_only = options->read_only,
		.offer_flush = !options->no_flush,
		.direct_alignment = options->direct ? 4096 : 0,
		.limits = options->limits,
	};
	struct net_config net = {
		.tap_fd = rig->device_fd,
		.set_offloads = set_offloads,
		.has_mac = true,
		.mac = { 2, 0, 0, 0, 0, 7 },
		.mtu = options->mtu,
		.rx_limits = options->limits,
		.tx_limits = options->limits,
	};
	struct vsock_config vsock = { RIG_GUEST_CID,  rig->device_fd, rig->dial_fd,
				      &rig->vsock_rx, &rig->vsock_tx, options->limited_port };
	struct balloon_config balloon = { .statistics_interval_s = options->statistics_interval_s,
					  .reports_free_pages = true };

	limiter_set(&rig->vsock_rx, &options->limits);
	limiter_set(&rig->vsock_tx, &options->limits);

	switch (options->kind) {
	case DEVICE_BLK:
		return blk_create(&rig->board, &blk, err);
	case DEVICE_NET:
		return net_create(&rig->board, &net, err);
	case DEVICE_VSOCK:
		return vsock_create(&rig->board, &vsock, err);
	case DEVICE_BALLOON:
		return balloon_create(&rig->board, &balloon, err);
	default:
		return rng_create(&rig->board, &options->limits, err);
	}
}

void rig_start_loop(struct rig *rig)
{
	struct error err;

	rig->board.loop.may_replace_files = rig->options.kind == DEVICE_BLK;
	require(loop_restrict(&rig->board.loop, &err) == 0);
	require(loop_enable(&rig->board.loop, &err) == 0);
}

static void build(struct rig *rig)
{
	struct error err;

	rig->line_count = 0;
	rig->doorbell_address = 0;
	for (unsigned i = 0; i < RIG_LINES_MAX; i++) {
		rig->lines[i] = (struct rig_line){ 0 };
		sem_init(&rig->lines[i].wakeup, 0, 0);
	}
	require(loop_init(&rig->board.loop, rig->options.ring_entries ?: 128, &err) == 0);
	if (rig->options.kind == DEVICE_NONE)
		return;
	rig->device = make_device(rig, &err);
	require(rig->device);
	transport_plug(rig);
	rig_start_loop(rig);
}

static void tear_down(struct rig *rig)
{
	if (rig->device)
		rig_pause(rig);
	loop_destroy(&rig->board.loop);
	if (rig->device)
		virtio_destroy(rig->device);
}

struct rig *rig_new(struct rig_options options)
{
	static const struct board_ops ops = { open_line, route_line, raise_line, set_doorbell };
	struct rig *rig = xcalloc(1, sizeof(*rig));

	rig->options = options;
	rig->transport = transport_in_use;
	rig->board.ops = &ops;
	make_ram(rig);
	make_files(rig);
	build(rig);
	if (rig->device)
		rig_resume(rig);
	return rig;
}

void rig_free(struct rig **owner)
{
	struct rig *rig = *owner;

	tear_down(rig);
	for (unsigned i = 0; i < RAM_REGIONS; i++)
		munmap(rig->board.ram.regions[i].host - GUARD_SIZE,
		       rig->board.ram.regions[i].size + 2 * GUARD_SIZE);
	close_fd(&rig->ram_fd);
	close_fd(&rig->device_fd);
	close_fd(&rig->host_fd);
	close_fd(&rig->dial_fd);
	free(rig);
}

void rig_turn(struct rig *rig, uint64_t deadline_ns)
{
	loop_lock(&rig->board.loop);
	loop_turn(&rig->board.loop, deadline_ns);
	loop_unlock(&rig->board.loop);
}

static bool has_work(struct loop *loop)
{
	struct loop_task *task;

	LIST_FOREACH(task, &loop->tasks, link)
		if (!task->due_ns)
			return true;
	if (!STAILQ_EMPTY(&loop->waiting_ops))
		return true;
	io_uring_get_events(&loop->ring);
	return loop->spot_count || io_uring_cq_ready(&loop->ring);
}

static bool has_requests_in_flight(const struct rig *rig)
{
	return rig->device && rig->device->in_flight;
}

bool rig_settle_within(struct rig *rig, unsigned turns)
{
	struct loop *loop = &rig->board.loop;
	bool busy;

	loop_lock(loop);
	while ((busy = has_work(loop) || has_requests_in_flight(rig)) && turns--)
		loop_turn(loop, has_requests_in_flight(rig) ? UINT64_MAX : 0);
	loop_unlock(loop);
	return !busy;
}

void rig_settle(struct rig *rig)
{
	require(rig_settle_within(rig, SETTLE_TURNS_MAX));
}

void rig_pause(struct rig *rig)
{
	loop_lock(&rig->board.loop);
	virtio_pause(rig->device);
	loop_unlock(&rig->board.loop);
	rig_settle(rig);
	require(virtio_is_idle(rig->device));
}

void rig_resume(struct rig *rig)
{
	loop_lock(&rig->board.loop);
	virtio_resume(rig->device);
	loop_unlock(&rig->board.loop);
}

struct buffer rig_save(struct rig *rig)
{
	struct error err;
	struct state state = { .err = &err };

	rig_pause(rig);
	transport_transfer(rig, &state);
	require(!state.failed);
	return state.bytes;
}

void rig_rebuild(struct rig *rig)
{
	tear_down(rig);
	build(rig);
}

int rig_load(struct rig *rig, const void *data, size_t len, struct error *err)
{
	struct state state = { .loading = true, .err = err };

	buffer_append(&state.bytes, data, len);
	transport_transfer(rig, &state);
	state_check(&state, !state.bytes.len, "length");
	buffer_free(&state.bytes);
	return state.failed ? -1 : 0;
}

void rig_migrate(struct rig *rig)
{
	autobuffer struct buffer saved = rig_save(rig);
	struct error err;

	rig_rebuild(rig);
	require(rig_load(rig, saved.data, saved.len, &err) == 0);
	rig_resume(rig);
}
