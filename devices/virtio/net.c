#include "devices/virtio/net.h"

#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <poll.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

#define PACKET_MAX (NET_HEADER_SIZE + NET_FRAME_MAX)
#define VLAN_TAG_SIZE 4

struct held_chain {
	uint16_t head;
	uint16_t iov_count;
	uint32_t len;
};

/*
 * A frame's size is known only once it is read. So receive chains are popped ahead, until they
 * could take the largest, and those that a frame does not need are held for the next.
 */
struct rx_space {
	struct held_chain chains[VIRTQ_SIZE_MAX];
	unsigned chain_count;
	struct iovec iov[2 * VIRTQ_SIZE_MAX + 1];
	unsigned iov_count;
	size_t len;
};

struct net {
	struct virtio_device device;
	struct net_config config;
	struct loop_watch readable, writable;
	struct limiter rx_limiter, tx_limiter;
	struct limiter_share rx_share, tx_share;
	struct rx_space space;
};

static struct net *net_of(struct virtio_device *device)
{
	return container_of(device, struct net, device);
}

static unsigned accepted_offloads(const struct virtio_device *device)
{
	unsigned offloads = (virtio_has(device, VIRTIO_NET_F_GUEST_TSO4) ? TUN_F_TSO4 : 0) |
			    (virtio_has(device, VIRTIO_NET_F_GUEST_TSO6) ? TUN_F_TSO6 : 0);

	if (!virtio_has(device, VIRTIO_NET_F_GUEST_CSUM))
		return 0;
	if (offloads && virtio_has(device, VIRTIO_NET_F_GUEST_ECN))
		offloads |= TUN_F_TSO_ECN;
	return offloads | TUN_F_CSUM;
}

static bool space_is_full(const struct net *net)
{
	const struct rx_space *space = &net->space;

	if (!virtio_has(&net->device, VIRTIO_NET_F_MRG_RXBUF))
		return space->chain_count == 1;
	return space->len >= PACKET_MAX || space->iov_count >= VIRTQ_SIZE_MAX ||
	       space->chain_count == net->device.queues[NET_RX].size;
}

/* True if there is room for whatever the TAP is expected to deliver. */
static bool gather_space(struct net *net)
{
	struct virtq *queue = &net->device.queues[NET_RX];
	struct virtq_chain *chain = &net->device.chain;
	struct rx_space *space = &net->space;

	if (!queue->enabled)
		return false;
	while (!space_is_full(net) && virtq_pop(queue, chain)) {
		const struct iov_list *room = &chain->writable;

		if (chain->readable.len || room->len < NET_HEADER_SIZE)
			return virtq_fail(queue, "receive buffer is read-only or too small");
		space->chains[space->chain_count++] =
			(struct held_chain){ chain->head, room->count, room->len };
		memcpy(space->iov + space->iov_count, room->iov, room->count * sizeof(*room->iov));
		space->iov_count += room->count;
		space->len += room->len;
	}
	if (space_is_full(net))
		return true;
	return !queue->fault && !(accepted_offloads(&net->device) & ~TUN_F_CSUM) &&
	       space->len >= NET_HEADER_SIZE + 18u + (net->config.mtu ?: ETH_DATA_LEN);
}

static bool accepts_segments(const struct virtio_device *device, uint8_t gso_type)
{
	return accepted_offloads(device) & (gso_type == VIRTIO_NET_HDR_GSO_TCPV4   ? TUN_F_TSO4
					    : gso_type == VIRTIO_NET_HDR_GSO_TCPV6 ? TUN_F_TSO6
										   : 0);
}

/*
 * A TAP holds to no MTU of ours, keeps frames that were queued under earlier offloads, and vouches
 * for checksums unasked. A guest that rewrites the frame meanwhile misleads only itself.
 */
static bool fit_to_features(struct net *net, size_t len)
{
	const struct virtio_device *device = &net->device;
	struct iov_list all = { net->space.iov, net->space.iov_count, len };
	struct {
		struct virtio_net_hdr_v1 header;
		struct ethhdr ethernet;
	} start = { 0 };

	iov_read_at(&all, 0, &start, MIN(len, sizeof(start)));

	uint8_t gso_type = start.header.gso_type & ~VIRTIO_NET_HDR_GSO_ECN;
	size_t tag_size = start.ethernet.h_proto == htobe16(ETH_P_8021Q) ? VLAN_TAG_SIZE : 0;

	if (gso_type != VIRTIO_NET_HDR_GSO_NONE)
		return accepts_segments(device, gso_type);
	if (!virtio_has(device, VIRTIO_NET_F_GUEST_CSUM)) {
		if (start.header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM)
			return false;
		iov_write_at(&all, offsetof(struct virtio_net_hdr_v1, flags), &(uint8_t){ 0 }, 1);
	}
	return !virtio_has(device, VIRTIO_NET_F_MTU) ||
	       len <= NET_HEADER_SIZE + ETH_HLEN + tag_size + net->config.mtu;
}

static void deliver_frame(struct net *net, size_t len)
{
	struct rx_space *space = &net->space;
	struct iov_list all = { space->iov, space->iov_count, space->len };
	unsigned iovs = 0;
	uint16_t chains = 0;

	for (size_t left = len; left; chains++) {
		const struct held_chain *chain = &space->chains[chains];
		uint32_t filled = MIN(left, chain->len);

		virtq_push(&net->device.queues[NET_RX], chain->head, filled);
		left -= filled;
		iovs += chain->iov_count;
		space->len -= chain->len;
	}
	iov_write_at(&all, offsetof(struct virtio_net_hdr_v1, num_buffers), &chains,
		     sizeof(chains));
	space->chain_count -= chains;
	space->iov_count -= iovs;
	memmove(space->chains, space->chains + chains, space->chain_count * sizeof(*space->chains));
	memmove(space->iov, space->iov + iovs, space->iov_count * sizeof(*space->iov));
}

/* The TAP is polled only while a frame could be taken, so a flood costs nothing otherwise. */
static bool receive_frame(struct net *net)
{
	struct virtio_device *device = &net->device;
	struct rx_space *space = &net->space;
	char overflow;

	if (net->readable.armed || !gather_space(net))
		return false;
	if (!share_admits(&net->rx_share, &device->board->loop, &device->task)) {
		device->counters[NET_RX_THROTTLED]++;
		return false;
	}
	/* A TAP cuts a long frame short without saying so. One spare byte shows it. */
	space->iov[space->iov_count] = (struct iovec){ &overflow, 1 };

	ssize_t len = readv(net->config.tap_fd, space->iov, space->iov_count + 1);

	if (len <= 0) {
		/* A TAP that was deleted stays ready for ever, so it is not polled again. */
		if (len < 0 && errno == EAGAIN && !net->readable.failed)
			loop_watch_arm(&net->readable);
		return len < 0 && errno == EINVAL; /* a frame that it could not describe */
	}
	/* Dropped frames count too, or a guest could have us read without limit. */
	share_charge(&net->rx_share, MAX(len - NET_HEADER_SIZE, 0));
	if (len < NET_HEADER_SIZE || (size_t)len > space->len || !fit_to_features(net, len)) {
		device->counters[NET_RX_DROPPED]++;
		return true;
	}
	deliver_frame(net, len);
	device->counters[NET_RX_PACKETS]++;
	device->counters[NET_RX_BYTES] += len - NET_HEADER_SIZE;
	return true;
}

/* The header goes to the TAP unread: the kernel copies it once and checks it. */
static bool transmit_frame(struct net *net)
{
	struct virtio_device *device = &net->device;
	struct virtq *queue = &device->queues[NET_TX];
	const struct iov_list *packet = &device->chain.readable;
	ssize_t len = -1;

	if (net->writable.armed || !virtq_has_chain(queue))
		return false;
	if (!share_admits(&net->tx_share, &device->board->loop, &device->task)) {
		device->counters[NET_TX_THROTTLED]++;
		return false;
	}
	if (!virtq_pop(queue, &device->chain))
		return false;
	if (packet->len >= NET_HEADER_SIZE + ETH_HLEN && packet->len <= PACKET_MAX) {
		len = writev(net->config.tap_fd, packet->iov, packet->count);
		if (len < 0 && errno == EAGAIN && !net->writable.failed) {
			virtq_unpop(queue, 1);
			loop_watch_arm(&net->writable);
			return false;
		}
	}

	size_t frame_len = len < NET_HEADER_SIZE ? 0 : len - NET_HEADER_SIZE;

	share_charge(&net->tx_share, frame_len);
	device->counters[frame_len ? NET_TX_PACKETS : NET_TX_DROPPED]++;
	device->counters[NET_TX_BYTES] += frame_len;
	virtq_push(queue, device->chain.head, 0);
	return true;
}

static void service(struct virtio_device *device)
{
	unsigned sent = 0, received = 0;

	while (sent < VIRTIO_BUDGET && transmit_frame(net_of(device)))
		sent++;
	while (received < VIRTIO_BUDGET && receive_frame(net_of(device)))
		received++;
	if (sent == VIRTIO_BUDGET || received == VIRTIO_BUDGET)
		virtio_schedule(device);
}

static bool apply_offloads(struct virtio_device *device)
{
	const struct net_config *config = &net_of(device)->config;

	return config->set_offloads(config->tap_fd, accepted_offloads(device)) == 0;
}

static void release_space(struct virtio_device *device)
{
	struct rx_space *space = &net_of(device)->space;

	virtq_unpop(&device->queues[NET_RX], space->chain_count);
	space->chain_count = space->iov_count = space->len = 0;
}

static void reset(struct virtio_device *device)
{
	const struct net_config *config = &net_of(device)->config;

	release_space(device);
	config->set_offloads(config->tap_fd, 0);
}

static void transfer(struct virtio_device *device, struct state *state)
{
	limiter_transfer(&net_of(device)->rx_limiter, state);
	limiter_transfer(&net_of(device)->tx_limiter, state);
}

static void destroy(struct virtio_device *device)
{
	free(net_of(device));
}

const struct virtio_type net_type = {
	.name = "net",
	.id = VIRTIO_ID_NET,
	.features = BIT(VIRTIO_NET_F_CSUM) | BIT(VIRTIO_NET_F_HOST_TSO4) |
		    BIT(VIRTIO_NET_F_HOST_TSO6) | BIT(VIRTIO_NET_F_HOST_ECN) |
		    BIT(VIRTIO_NET_F_GUEST_CSUM) | BIT(VIRTIO_NET_F_GUEST_TSO4) |
		    BIT(VIRTIO_NET_F_GUEST_TSO6) | BIT(VIRTIO_NET_F_GUEST_ECN) |
		    BIT(VIRTIO_NET_F_MRG_RXBUF) | BIT(VIRTIO_NET_F_MAC) | BIT(VIRTIO_NET_F_MTU),
	.request_queues = BIT(NET_TX),
	.counter_names = (const char *const[]){ "rx_packets", "rx_bytes", "rx_dropped",
						"rx_throttled", "tx_packets", "tx_bytes",
						"tx_dropped", "tx_throttled", NULL },
	.service = service,
	.transfer = transfer,
	.destroy = destroy,
	.activate = apply_offloads,
	.reset = reset,
	.pause = release_space,
};

struct virtio_device *net_create(struct board *board, const struct net_config *config,
				 struct error *err)
{
	struct net *net = xcalloc(1, sizeof(*net));
	struct virtio_device *device = &net->device;
	struct virtio_net_config space = { .mtu = config->mtu };
	int slot;

	if (virtio_init(device, &net_type, board, 2, err) < 0 ||
	    (slot = loop_add_file(&board->loop, config->tap_fd, err)) < 0) {
		virtio_destroy(device);
		return NULL;
	}
	net->config = *config;
	loop_watch_init(&net->readable, &board->loop, slot, POLLIN, &device->task);
	loop_watch_init(&net->writable, &board->loop, slot, POLLOUT, &device->task);
	limiter_set(&net->rx_limiter, &config->rx_limits);
	limiter_set(&net->tx_limiter, &config->tx_limits);
	net->rx_share.limiter = &net->rx_limiter;
	net->tx_share.limiter = &net->tx_limiter;

	memcpy(space.mac, config->mac, sizeof(space.mac));
	device->config_size = offsetof(struct virtio_net_config, mtu) + sizeof(space.mtu);
	memcpy(device->config, &space, device->config_size);
	if (!config->has_mac)
		device->offered_features &= ~BIT(VIRTIO_NET_F_MAC);
	if (!config->mtu)
		device->offered_features &= ~BIT(VIRTIO_NET_F_MTU);
	reset(device);
	return device;
}

void net_set_limits(struct virtio_device *device, const struct limiter_rates *rx,
		    const struct limiter_rates *tx)
{
	limiter_set(&net_of(device)->rx_limiter, rx);
	limiter_set(&net_of(device)->tx_limiter, tx);
	virtio_schedule(device);
}

struct limiter *net_limiter(struct virtio_device *device, enum net_queue queue)
{
	return queue == NET_RX ? &net_of(device)->rx_limiter : &net_of(device)->tx_limiter;
}
