#include "devices/pci/pci.h"

#include <assert.h>
#include <string.h>

static void put(uint8_t *space, unsigned offset, uint32_t value, unsigned len)
{
	memcpy(space + offset, &value, len);
}

uint32_t pci_config_get(const struct pci_function *function, unsigned offset, unsigned len)
{
	uint32_t value = 0;

	memcpy(&value, function->config + offset, len);
	return value;
}

void pci_function_init(struct pci_function *function, const struct pci_function_ops *ops,
		       const struct pci_identity *identity)
{
	*function = (struct pci_function){ .ops = ops, .free_offset = PCI_STD_HEADER_SIZEOF };
	put(function->config, PCI_VENDOR_ID, identity->vendor, 2);
	put(function->config, PCI_DEVICE_ID, identity->device, 2);
	put(function->config, PCI_CLASS_REVISION, identity->class_code << 8 | identity->revision,
	    4);
	put(function->config, PCI_SUBSYSTEM_VENDOR_ID, identity->vendor, 2);
	put(function->config, PCI_SUBSYSTEM_ID, identity->device, 2);
	put(function->writable, PCI_COMMAND,
	    PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE, 2);
	if (ops)
		put(function->writable, PCI_BASE_ADDRESS_0, ~(PCI_BAR_SIZE - 1), 4);
}

unsigned pci_add_capability(struct pci_function *function, const void *capability, size_t size)
{
	unsigned offset = function->free_offset;
	unsigned link = function->last_capability ? function->last_capability + PCI_CAP_LIST_NEXT
						  : PCI_CAPABILITY_LIST;

	assert(offset + size <= PCI_CFG_SPACE_SIZE);
	memcpy(function->config + offset, capability, size);
	function->config[link] = offset;
	function->config[PCI_STATUS] |= PCI_STATUS_CAP_LIST;
	function->last_capability = offset;
	function->free_offset = ALIGN_UP(offset + size, 4);
	return offset;
}

uint64_t pci_bar_address(const struct pci_function *function)
{
	if (!(function->config[PCI_COMMAND] & PCI_COMMAND_MEMORY))
		return 0;
	return pci_config_get(function, PCI_BASE_ADDRESS_0, 4);
}

static void write_config(struct pci_function *function, unsigned offset, const uint8_t *data,
			 unsigned len)
{
	for (unsigned i = 0; i < len; i++) {
		uint8_t mask = function->writable[offset + i];

		function->config[offset + i] =
			(function->config[offset + i] & ~mask) | (data[i] & mask);
	}
}

/* A snapshot can set no more than the guest could. */
void pci_function_transfer(struct pci_function *function, struct state *state)
{
	uint8_t config[PCI_CFG_SPACE_SIZE];

	memcpy(config, function->config, sizeof(config));
	state_value(state, config);
	write_config(function, 0, config, sizeof(config));
}

void pci_bus_init(struct pci_bus *bus, uint32_t window_base)
{
	/* Red Hat's id for a generic virtual host bridge, which needs no driver. */
	static const struct pci_identity bridge = { 0x1b36, 0x0008, .class_code = 0x060000 };

	*bus = (struct pci_bus){ .window_base = window_base };
	pci_function_init(&bus->host_bridge, NULL, &bridge);
	bus->slots[bus->slot_count++] = &bus->host_bridge;
}

int pci_bus_add(struct pci_bus *bus, struct pci_function *function, struct error *err)
{
	if (bus->slot_count == PCI_SLOTS)
		return error_set(err, 0, "the PCI bus is full");
	put(function->config, PCI_BASE_ADDRESS_0, bus->window_base + bus->slot_count * PCI_BAR_SIZE,
	    4);
	bus->slots[bus->slot_count++] = function;
	return 0;
}

void pci_bus_access_config(struct pci_bus *bus, const struct access *access)
{
	uint64_t slot = access->offset >> 15;
	struct access local = *access;

	/* With the function number left in, only function 0 fits. */
	local.offset &= 0x7fff;
	if (slot >= bus->slot_count || !access_fits(&local, PCI_CFG_SPACE_SIZE)) {
		if (!access->is_write)
			access_reply(access, UINT64_MAX);
		return;
	}

	struct pci_function *function = bus->slots[slot];

	if (local.is_write)
		write_config(function, local.offset, local.data, local.len);
	if (function->ops)
		function->ops->config_accessed(function, &local);
	if (!local.is_write)
		memcpy(local.data, function->config + local.offset, local.len);
}

bool pci_bus_access_memory(struct pci_bus *bus, const struct access *access)
{
	for (unsigned slot = 0; slot < bus->slot_count; slot++) {
		struct pci_function *function = bus->slots[slot];
		uint64_t base = pci_bar_address(function);
		struct access local = *access;

		local.offset -= base;
		if (base && access_fits(&local, PCI_BAR_SIZE)) {
			function->ops->access_bar(function, &local);
			return true;
		}
	}
	return false;
}
