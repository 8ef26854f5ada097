/*
 * Whatever a driver sets up and writes, and whenever it rewrites it, the queue stays inside guest
 * memory. So each read of guest memory is checked, and then gives any value.
 *
 * The walk is proved by induction. Before each hop the chain must be sound, and is then replaced by
 * any sound chain. The second hop in a table has any index too, so it stands for all later ones.
 */
#include <string.h>

#include "devices/virtio/virtq.h"
#include "tests/proofs/proof.h"

struct vring_desc nondet_descriptor(void);

static struct virtq_chain taken;
static unsigned watched; /* any one of its buffers, and so each */

static void claim_chain_is_sound(void)
{
	struct iovec buffer = taken.iov[watched];

	claim(taken.readable.count + taken.writable.count <= VIRTQ_SIZE_MAX);
	claim(taken.readable.len <= UINT32_MAX);
	claim(taken.writable.len <= UINT32_MAX - taken.readable.len);
	claim(taken.readable.iov == taken.iov);
	claim(taken.writable.iov == taken.iov + taken.readable.count);
	if (watched < taken.readable.count + taken.writable.count)
		claim(buffer.iov_len && is_accessible(buffer.iov_base, buffer.iov_len));
}

static void become_any_sound_chain(void)
{
	unsigned readable = nondet_u16(), writable = nondet_u16();
	uint32_t readable_len = nondet_u32(), writable_len = nondet_u32(), len = nondet_u32();
	void *buffer = malloc(len);

	given(readable + writable <= VIRTQ_SIZE_MAX);
	given(writable_len <= UINT32_MAX - readable_len);
	given(buffer && len);
	taken.readable = (struct iov_list){ taken.iov, readable, readable_len };
	taken.writable = (struct iov_list){ taken.iov + readable, writable, writable_len };
	taken.iov[watched] = (struct iovec){ watched < readable + writable ? buffer : NULL, len };
}

/* All that the proof in ram.c promises: NULL, or len bytes and not one more. */
static void *any_span(const struct ram *ram, uint64_t address, uint64_t len)
{
	return nondet_bool() ? malloc(len) : NULL;
}

static uint16_t load_anything(const uint16_t *from)
{
	claim(is_accessible(from, sizeof(*from)));
	return nondet_u16();
}

static void hop_to_anything(struct vring_desc *to, const void *from, size_t len)
{
	claim(len == sizeof(*to) && is_accessible(from, len));
	*to = nondet_descriptor();
#ifndef ONLY_TERMINATION
	claim_chain_is_sound();
	become_any_sound_chain();
#endif
}

#define __atomic_load_n(from, order) load_anything(from)
#define __atomic_store_n(to, value, order) claim(is_accessible(to, sizeof(*(to))))
#define memcpy hop_to_anything
#define ram_span any_span

#include "devices/virtio/virtq.c" /* NOLINT(bugprone-suspicious-include) */

int main(void)
{
	struct ram ram;
	struct virtq queue = {
		.size = nondet_u16(),
		.desc_address = nondet_u64(),
		.avail_address = nondet_u64(),
		.used_address = nondet_u64(),
	};

	watched = nondet_u16() % VIRTQ_SIZE_MAX;
	if (!virtq_activate(&queue, &ram, nondet_u64()))
		return 0;
	/* Earlier calls change nothing but these, so one round stands for any number. */
	queue.next_avail = nondet_u16();
	queue.next_used = nondet_u16();
	queue.published_used = nondet_u16();
	virtq_watch_avail(&queue);
	if (virtq_pop(&queue, &taken)) {
		claim(taken.head < queue.size);
		claim_chain_is_sound();
	}
	virtq_unpop(&queue, nondet_u16());
	virtq_push(&queue, nondet_u16(), nondet_u32());
	virtq_publish(&queue);
	return 0;
}
