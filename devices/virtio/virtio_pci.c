#include "devices/virtio/virtio_pci.h"

#include <linux/virtio_ids.h>
#include <linux/virtio_pci.h>
#include <string.h>

#define VIRTIO_VENDOR 0x1af4
#define MODERN_DEVICE_BASE 0x1040
#define PAGE_MASK 0xfffu
#define ISR_QUEUE 1
#define WINDOW_DATA_SIZE 4

_Static_assert(VIRTIO_QUEUES_MAX < MSIX_VECTORS_MAX, "a vector for each queue, and one more");

static void interrupt(struct virtio_transport *transport, int queue)
{
	struct virtio_pci *pci = container_of(transport, struct virtio_pci, transport);
	bool config = queue == VIRTIO_CONFIG_CHANGED;

	pci->isr |= config ? VIRTIO_PCI_ISR_CONFIG : ISR_QUEUE;
	msix_raise(&pci->msix, config ? pci->config_vector : pci->queue_vectors[queue]);
}

static void reset(struct virtio_transport *transport)
{
	struct virtio_pci *pci = container_of(transport, struct virtio_pci, transport);

	pci->offered_select = pci->accepted_select = pci->queue_select = pci->isr = 0;
	pci->msix.pending = 0;
	pci->config_vector = VIRTIO_MSI_NO_VECTOR;
	for (unsigned i = 0; i < VIRTIO_QUEUES_MAX; i++)
		pci->queue_vectors[i] = VIRTIO_MSI_NO_VECTOR;
}

static void read_common(const struct virtio_pci *pci, const struct access *access)
{
	const struct virtio_device *device = pci->device;
	struct virtio_pci_common_cfg common = {
		.device_feature_select = pci->offered_select,
		.device_feature =
			virtio_feature_word(device->offered_features, pci->offered_select),
		.guest_feature_select = pci->accepted_select,
		.guest_feature = virtio_feature_word(device->features, pci->accepted_select),
		.msix_config = pci->config_vector,
		.num_queues = device->queue_count,
		.device_status = device->status,
		.config_generation = device->config_generation,
		.queue_select = pci->queue_select,
		.queue_msix_vector = VIRTIO_MSI_NO_VECTOR,
	};

	if (pci->queue_select < device->queue_count) {
		const struct virtq *queue = &device->queues[pci->queue_select];

		common.queue_size = queue->size;
		common.queue_msix_vector = pci->queue_vectors[pci->queue_select];
		common.queue_enable = queue->enabled;
		common.queue_desc_lo = queue->desc_address;
		common.queue_desc_hi = queue->desc_address >> 32;
		common.queue_avail_lo = queue->avail_address;
		common.queue_avail_hi = queue->avail_address >> 32;
		common.queue_used_lo = queue->used_address;
		common.queue_used_hi = queue->used_address >> 32;
	}
	if (access_fits(access, sizeof(common)))
		memcpy(access->data, (uint8_t *)&common + access->offset, access->len);
}

static void write_queue(struct virtq *queue, const struct access *access)
{
	uint64_t *addresses[] = { &queue->desc_address, &queue->avail_address,
				  &queue->used_address };
	struct access address = *access;

	address.offset -= VIRTIO_PCI_COMMON_Q_DESCLO;
	if (access->offset == VIRTIO_PCI_COMMON_Q_SIZE)
		queue->size = access_value(access);
	else if (access->offset == VIRTIO_PCI_COMMON_Q_ENABLE)
		queue->enabled = access_value(access) == 1;
	else if (access_fits(&address, 8 * ARRAY_SIZE(addresses)) &&
		 address.offset % 8 + address.len <= 8)
		memcpy((uint8_t *)addresses[address.offset / 8] + address.offset % 8, address.data,
		       address.len);
}

static void write_common(struct virtio_pci *pci, const struct access *access)
{
	struct virtq *queue = virtio_configurable_queue(pci->device, pci->queue_select);
	uint64_t value = access_value(access);
	uint16_t vector = value < pci->msix.count ? value : VIRTIO_MSI_NO_VECTOR;

	switch (access->offset) {
	case VIRTIO_PCI_COMMON_DFSELECT:
		pci->offered_select = value;
		break;
	case VIRTIO_PCI_COMMON_GFSELECT:
		pci->accepted_select = value;
		break;
	case VIRTIO_PCI_COMMON_GF:
		virtio_set_features(pci->device, pci->accepted_select, value);
		break;
	case VIRTIO_PCI_COMMON_MSIX:
		pci->config_vector = vector;
		break;
	case VIRTIO_PCI_COMMON_STATUS:
		virtio_set_status(pci->device, value);
		break;
	case VIRTIO_PCI_COMMON_Q_SELECT:
		pci->queue_select = value;
		break;
	case VIRTIO_PCI_COMMON_Q_MSIX:
		if (pci->queue_select < pci->device->queue_count)
			pci->queue_vectors[pci->queue_select] = vector;
		break;
	default:
		if (queue)
			write_queue(queue, access);
	}
}

static void access_bar(struct pci_function *function, const struct access *access)
{
	struct virtio_pci *pci = container_of(function, struct virtio_pci, function);
	struct access local = *access;

	local.offset &= PAGE_MASK;
	switch (access->offset - local.offset) {
	case VIRTIO_PCI_PAGE_COMMON:
		if (access->is_write)
			write_common(pci, &local);
		else
			read_common(pci, &local);
		break;
	case VIRTIO_PCI_PAGE_ISR:
		if (!access->is_write && local.offset == 0) {
			access_reply(access, pci->isr);
			pci->isr = 0;
		}
		break;
	case VIRTIO_PCI_PAGE_CONFIG:
		virtio_access_config(pci->device, &local);
		break;
	case VIRTIO_PCI_PAGE_NOTIFY: /* only where the doorbell did not catch it */
		if (access->is_write)
			virtio_schedule(pci->device);
		break;
	case VIRTIO_PCI_PAGE_MSIX_TABLE:
		msix_access_table(&pci->msix, &local);
		break;
	case VIRTIO_PCI_PAGE_MSIX_PENDING:
		msix_access_pending(&pci->msix, &local);
		break;
	}
}

static void follow_config(struct virtio_pci *pci)
{
	struct board *board = pci->device->board;
	uint64_t bar = pci_bar_address(&pci->function);
	uint64_t doorbell = bar ? bar + VIRTIO_PCI_PAGE_NOTIFY : 0;

	msix_update(&pci->msix);
	if (doorbell == pci->doorbell_address)
		return;
	if (pci->doorbell_address)
		board->ops->set_doorbell(board, pci->device->kick_fd, pci->doorbell_address, false);
	if (doorbell)
		board->ops->set_doorbell(board, pci->device->kick_fd, doorbell, true);
	pci->doorbell_address = doorbell;
}

/* Section 4.1.4.9: a way to the BAR through configuration space. */
static void access_window(struct virtio_pci *pci, bool is_write)
{
	uint8_t *bytes = pci->function.config + pci->window_capability;
	struct virtio_pci_cap window;

	memcpy(&window, bytes, sizeof(window));

	struct access access = { window.offset, bytes + sizeof(window), window.length, is_write };

	if (window.bar != 0 || window.length < 1 || window.length > WINDOW_DATA_SIZE)
		return;
	if (!is_write)
		memset(access.data, 0, WINDOW_DATA_SIZE);
	access_bar(&pci->function, &access);
}

/* It is derived when somebody looks, which keeps it off the path of an interrupt. */
static void refresh_status(struct virtio_pci *pci)
{
	uint8_t *status = &pci->function.config[PCI_STATUS];

	*status &= ~PCI_STATUS_INTERRUPT;
	if (pci->isr && !msix_is_enabled(&pci->msix))
		*status |= PCI_STATUS_INTERRUPT;
}

static void config_accessed(struct pci_function *function, const struct access *access)
{
	struct virtio_pci *pci = container_of(function, struct virtio_pci, function);
	uint64_t data = pci->window_capability + sizeof(struct virtio_pci_cap);

	if (access->offset < data + WINDOW_DATA_SIZE && access->offset + access->len > data)
		access_window(pci, access->is_write);
	if (access->is_write)
		follow_config(pci);
	refresh_status(pci);
}

/* The notify and window capabilities carry four more bytes, which start as zero. */
static unsigned add_capability(struct virtio_pci *pci, uint8_t type, uint32_t offset, uint32_t len)
{
	bool is_long = type == VIRTIO_PCI_CAP_NOTIFY_CFG || type == VIRTIO_PCI_CAP_PCI_CFG;
	struct virtio_pci_notify_cap capability = { 0 };

	capability.cap = (struct virtio_pci_cap){
		.cap_vndr = PCI_CAP_ID_VNDR,
		.cap_len = is_long ? sizeof(capability) : sizeof(capability.cap),
		.cfg_type = type,
		.offset = offset,
		.length = len,
	};
	return pci_add_capability(&pci->function, &capability, capability.cap.cap_len);
}

static uint32_t class_code(uint16_t virtio_id)
{
	if (virtio_id == VIRTIO_ID_BLOCK)
		return 0x018000;
	return virtio_id == VIRTIO_ID_NET ? 0x020000 : 0xff0000;
}

int virtio_pci_init(struct virtio_pci *pci, struct virtio_device *device, struct pci_bus *bus,
		    struct error *err)
{
	static const struct pci_function_ops ops = { access_bar, config_accessed };
	struct pci_identity identity = { VIRTIO_VENDOR, MODERN_DEVICE_BASE + device->type->id,
					 class_code(device->type->id), .revision = 1 };

	*pci = (struct virtio_pci){ .device = device, .transport = { interrupt, reset } };
	device->transport = &pci->transport;
	pci_function_init(&pci->function, &ops, &identity);
	add_capability(pci, VIRTIO_PCI_CAP_COMMON_CFG, VIRTIO_PCI_PAGE_COMMON,
		       sizeof(struct virtio_pci_common_cfg));
	add_capability(pci, VIRTIO_PCI_CAP_ISR_CFG, VIRTIO_PCI_PAGE_ISR, 1);
	add_capability(pci, VIRTIO_PCI_CAP_NOTIFY_CFG, VIRTIO_PCI_PAGE_NOTIFY, 4);
	if (device->config_size)
		add_capability(pci, VIRTIO_PCI_CAP_DEVICE_CFG, VIRTIO_PCI_PAGE_CONFIG,
			       device->config_size);
	pci->window_capability = add_capability(pci, VIRTIO_PCI_CAP_PCI_CFG, 0, 0);

	uint8_t *writable = pci->function.writable + pci->window_capability;

	writable[VIRTIO_PCI_CAP_BAR] = 0xff;
	memset(writable + VIRTIO_PCI_CAP_OFFSET, 0xff, 12); /* offset, length and data */
	if (msix_init(&pci->msix, device->board, &pci->function, device->queue_count + 1,
		      VIRTIO_PCI_PAGE_MSIX_TABLE, VIRTIO_PCI_PAGE_MSIX_PENDING, err) < 0)
		return -1;
	reset(&pci->transport);
	return pci_bus_add(bus, &pci->function, err);
}

void virtio_pci_transfer(struct virtio_pci *pci, struct state *state)
{
	refresh_status(pci);
	pci_function_transfer(&pci->function, state);
	msix_transfer(&pci->msix, state);
	state_value(state, pci->offered_select);
	state_value(state, pci->accepted_select);
	state_value(state, pci->queue_select);
	state_value(state, pci->config_vector);
	state_bytes(state, pci->queue_vectors, pci->device->queue_count * sizeof(uint16_t));
	state_value(state, pci->isr);
	virtio_transfer(pci->device, state);
	if (state->loading && !state->failed)
		follow_config(pci);
}
