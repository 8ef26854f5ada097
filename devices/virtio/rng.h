/* virtio-rng (virtio 1.2, section 5.4), fed by the host kernel's generator. */
#pragma once

#include "devices/virtio/limiter.h"
#include "devices/virtio/virtio.h"

/* A longer buffer is filled in part, which the specification allows. */
#define RNG_REQUEST_MAX (4 * KIB)

enum rng_counter {
	RNG_REQUESTS,
	RNG_BYTES,
	RNG_THROTTLED
};

extern const struct virtio_type rng_type;

struct virtio_device *rng_create(struct board *board, const struct limiter_rates *limits,
				 struct error *err);
