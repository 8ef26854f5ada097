#include "devices/virtio/virtq.h"

#include <linux/virtio_config.h>
#include <string.h>

#include "lib/base/macros.h"

#define load_once(lvalue) __atomic_load_n(&(lvalue), __ATOMIC_RELAXED)
#define store_once(lvalue, value) __atomic_store_n(&(lvalue), value, __ATOMIC_RELAXED)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ring fields are used as they are");

/* Positions wrap at 16 bits. Saying so here lets the proof treat any other wrap as a bug. */
static uint16_t moved(uint16_t position, int by)
{
	return (uint16_t)(position + by);
}

void virtq_reset(struct virtq *queue)
{
	*queue = (struct virtq){ .size = VIRTQ_SIZE_MAX, .observer = queue->observer };
}

bool virtq_fail(struct virtq *queue, const char *why)
{
	queue->fault = why;
	return false;
}

bool virtq_activate(struct virtq *queue, const struct ram *ram, uint64_t features)
{
	uint64_t size = queue->size;

	if (!size || size > VIRTQ_SIZE_MAX || (size & (size - 1)))
		return virtq_fail(queue, "queue size is not a power of two up to 256");
	if (queue->desc_address % 16 || queue->avail_address % 2 || queue->used_address % 4)
		return virtq_fail(queue, "ring is misaligned");

	void *desc = ram_span(ram, queue->desc_address, 16 * size);
	void *avail = ram_span(ram, queue->avail_address, 6 + 2 * size);
	void *used = ram_span(ram, queue->used_address, 6 + 8 * size);

	if (!desc || !avail || !used)
		return virtq_fail(queue, "ring is outside guest memory");
	queue->ram = ram;
	queue->desc = desc;
	queue->avail = avail;
	queue->used = used;
	queue->event_idx = features & BIT(VIRTIO_RING_F_EVENT_IDX);
	queue->indirect = features & BIT(VIRTIO_RING_F_INDIRECT_DESC);
	queue->published_used = queue->next_used;
	return true;
}

/* Acquire: the entries below the index are read after it. */
static uint16_t avail_index(const struct virtq *queue)
{
	return __atomic_load_n(&queue->avail->idx, __ATOMIC_ACQUIRE);
}

/* Gives the driver's index, read after the request, so that no addition can slip between. */
static uint16_t ask_for_kick(struct virtq *queue, uint16_t at)
{
	if (queue->event_idx) {
		store_once(*(uint16_t *)&queue->used->ring[queue->size], at);
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	}
	return avail_index(queue);
}

uint16_t virtq_watch_avail(struct virtq *queue)
{
	return ask_for_kick(queue, avail_index(queue));
}

void virtq_decline_kick(struct virtq *queue)
{
	if (queue->event_idx)
		store_once(*(uint16_t *)&queue->used->ring[queue->size],
			   moved(queue->next_avail, -1));
}

bool virtq_has_chain(struct virtq *queue)
{
	if (!queue->ram || queue->fault)
		return false;

	uint16_t index = avail_index(queue);

	if (index == queue->next_avail)
		index = ask_for_kick(queue, index);
	if ((uint16_t)(index - queue->next_avail) > queue->size)
		return virtq_fail(queue, "available index jumped by more than the queue size");
	queue->is_drained = index == queue->next_avail;
	return !queue->is_drained;
}

/* An indirect table need not be aligned, so this copies bytes. */
static struct vring_desc copy_descriptor(const void *table, uint32_t index)
{
	struct vring_desc copy;

	memcpy(&copy, (const char *)table + index * sizeof(copy), sizeof(copy));
	/* Keeps the compiler from going back to the guest's bytes for a field. */
	__asm__ volatile("" : "+m"(copy));
	return copy;
}

static bool append_buffer(struct virtq *queue, struct virtq_chain *chain,
			  const struct vring_desc *desc)
{
	unsigned count = chain->readable.count + chain->writable.count;
	bool writable = desc->flags & VRING_DESC_F_WRITE;

	if (!desc->len)
		return true;

	void *host = ram_span(queue->ram, desc->addr, desc->len);

	if (!host)
		return virtq_fail(queue, "buffer is outside guest memory");
	if (count == VIRTQ_SIZE_MAX)
		return virtq_fail(queue, "chain has too many buffers");
	if (!writable && chain->writable.count)
		return virtq_fail(queue, "readable buffer follows a writable one");
	if (desc->len > UINT32_MAX - chain->readable.len - chain->writable.len)
		return virtq_fail(queue, "chain is 4 GiB or more");
	chain->iov[count] = (struct iovec){ host, desc->len };
	if (writable) {
		chain->writable.count++;
		chain->writable.len += desc->len;
	} else {
		chain->readable.count++;
		chain->readable.len += desc->len;
		chain->writable.iov++;
	}
	return true;
}

/*
 * Follows links within one table, for at most as many steps as it has entries. It stops at an
 * indirect descriptor and leaves that in *last.
 */
static bool walk_table(struct virtq *queue, struct virtq_chain *chain, const void *table,
		       uint32_t entries, uint32_t index, struct vring_desc *last)
{
	for (uint32_t hops = 0; hops < entries; hops++) {
		if (index >= entries)
			return virtq_fail(queue, "descriptor index is out of range");
		*last = copy_descriptor(table, index);
		if (last->flags & VRING_DESC_F_INDIRECT)
			return true;
		if (!append_buffer(queue, chain, last))
			return false;
		if (!(last->flags & VRING_DESC_F_NEXT))
			return true;
		index = last->next;
	}
	return virtq_fail(queue, "descriptor chain loops");
}

static bool walk_indirect(struct virtq *queue, struct virtq_chain *chain,
			  const struct vring_desc *desc)
{
	const void *table = ram_span(queue->ram, desc->addr, desc->len);
	uint32_t entries = desc->len / sizeof(*desc);
	struct vring_desc last;

	if (!queue->indirect || desc->flags & VRING_DESC_F_NEXT)
		return virtq_fail(queue, "indirect descriptor is not negotiated, or is not last");
	if (!table || !entries || entries > VIRTQ_SIZE_MAX || desc->len % sizeof(*desc))
		return virtq_fail(queue, "indirect table has a bad size or address");
	if (!walk_table(queue, chain, table, entries, 0, &last))
		return false;
	if (last.flags & VRING_DESC_F_INDIRECT)
		return virtq_fail(queue, "indirect tables are nested");
	return true;
}

bool virtq_pop(struct virtq *queue, struct virtq_chain *chain)
{
	struct vring_desc last;

	if (!virtq_has_chain(queue))
		return false;
	chain->head = load_once(queue->avail->ring[queue->next_avail & (queue->size - 1)]);
	chain->readable = chain->writable = (struct iov_list){ .iov = chain->iov };
	if (!walk_table(queue, chain, queue->desc, queue->size, chain->head, &last))
		return false;
	if (last.flags & VRING_DESC_F_INDIRECT && !walk_indirect(queue, chain, &last))
		return false;
	queue->next_avail = moved(queue->next_avail, 1);
	if (queue->observer)
		queue->observer->taken(queue->observer, queue, chain);
	return true;
}

void virtq_unpop(struct virtq *queue, uint16_t count)
{
	queue->next_avail = moved(queue->next_avail, -count);
}

void virtq_push(struct virtq *queue, uint16_t head, uint32_t written)
{
	struct vring_used_elem *entry = &queue->used->ring[queue->next_used & (queue->size - 1)];

	queue->next_used = moved(queue->next_used, 1);
	store_once(entry->id, head);
	store_once(entry->len, written);
	if (queue->observer)
		queue->observer->used(queue->observer, queue, head, written);
}

bool virtq_publish(struct virtq *queue)
{
	uint16_t before = queue->published_used;

	if (!queue->ram || before == queue->next_used)
		return false;
	queue->published_used = queue->next_used;
	/* Release: the driver may read the entries as soon as it sees the new index. */
	__atomic_store_n(&queue->used->idx, queue->next_used, __ATOMIC_RELEASE);
	/* Either the driver sees that index, or we see its latest wish. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (queue->event_idx)
		return vring_need_event(load_once(queue->avail->ring[queue->size]),
					queue->next_used, before);
	return !(load_once(queue->avail->flags) & VRING_AVAIL_F_NO_INTERRUPT);
}

/* A driver that has seen an entry moves its event past it before it waits again. */
unsigned virtq_unseen(const struct virtq *queue)
{
	if (!queue->ram || !queue->event_idx)
		return VIRTQ_SIZE_MAX;

	uint16_t behind = moved(queue->next_used, -load_once(queue->avail->ring[queue->size]));

	return behind <= INT16_MAX ? behind : 0;
}
