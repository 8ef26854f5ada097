/* virtio-net (virtio 1.2, section 5.1) on a TAP. Frames move straight to and from guest memory. */
#pragma once

#include "devices/virtio/limiter.h"
#include "devices/virtio/virtio.h"

#define NET_HEADER_SIZE 12
/* The largest IP packet, in a tagged Ethernet frame. */
#define NET_FRAME_MAX (65535 + 18)

enum net_queue {
	NET_RX,
	NET_TX
};

enum net_counter {
	NET_RX_PACKETS,
	NET_RX_BYTES,
	NET_RX_DROPPED,
	NET_RX_THROTTLED,
	NET_TX_PACKETS,
	NET_TX_BYTES,
	NET_TX_DROPPED,
	NET_TX_THROTTLED,
};

struct net_config {
	int tap_fd; /* non-blocking, with a 12-byte header; stays the caller's */
	/* Says which TUN_F_ offloads the guest can receive. */
	int (*set_offloads)(int tap_fd, unsigned offloads);
	bool has_mac;
	uint8_t mac[6];
	uint16_t mtu; /* 0: the guest chooses */
	struct limiter_rates rx_limits, tx_limits;
};

extern const struct virtio_type net_type;

struct virtio_device *net_create(struct board *board, const struct net_config *config,
				 struct error *err);
void net_set_limits(struct virtio_device *device, const struct limiter_rates *rx,
		    const struct limiter_rates *tx);
/* For another device to draw on. */
struct limiter *net_limiter(struct virtio_device *device, enum net_queue queue);
