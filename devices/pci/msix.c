#include "devices/pci/msix.h"

#include <string.h>

int msix_init(struct msix *msix, struct board *board, struct pci_function *function, unsigned count,
	      uint32_t table_offset, uint32_t pending_offset, struct error *err)
{
	struct {
		uint8_t id, next;
		uint16_t control;
		uint32_t table, pending;
	} capability = { PCI_CAP_ID_MSIX, 0, count - 1, table_offset, pending_offset };

	*msix = (struct msix){ .board = board, .function = function, .count = count };
	msix->capability = pci_add_capability(function, &capability, sizeof(capability));
	function->writable[msix->capability + PCI_MSIX_FLAGS + 1] =
		(PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL) >> 8;
	for (unsigned i = 0; i < count; i++) {
		int line = board->ops->open_line(board, err);

		if (line < 0)
			return -1;
		msix->lines[i] = line;
		msix->table[i].control = PCI_MSIX_ENTRY_CTRL_MASKBIT;
	}
	return 0;
}

static uint16_t flags(const struct msix *msix)
{
	return pci_config_get(msix->function, msix->capability + PCI_MSIX_FLAGS, 2);
}

bool msix_is_enabled(const struct msix *msix)
{
	return flags(msix) & PCI_MSIX_FLAGS_ENABLE;
}

static bool is_deliverable(const struct msix *msix, unsigned vector)
{
	return msix_is_enabled(msix) && !(flags(msix) & PCI_MSIX_FLAGS_MASKALL) &&
	       !(msix->table[vector].control & PCI_MSIX_ENTRY_CTRL_MASKBIT);
}

void msix_raise(struct msix *msix, unsigned vector)
{
	if (vector >= msix->count)
		return;
	if (is_deliverable(msix, vector))
		msix->board->ops->raise_line(msix->board, msix->lines[vector]);
	else if (msix_is_enabled(msix))
		msix->pending |= BIT(vector);
}

void msix_update(struct msix *msix)
{
	for (unsigned i = 0; i < msix->count; i++) {
		if (!is_deliverable(msix, i))
			continue;
		msix->board->ops->route_line(msix->board, msix->lines[i], msix->table[i].address,
					     msix->table[i].data);
		if (msix->pending & BIT(i))
			msix_raise(msix, i);
		msix->pending &= ~BIT(i);
	}
}

void msix_access_table(struct msix *msix, const struct access *access)
{
	if (!access_fits(access, msix->count * sizeof(struct msix_entry)))
		return;

	uint8_t *bytes = (uint8_t *)msix->table + access->offset;

	if (access->is_write) {
		memcpy(bytes, access->data, access->len);
		msix_update(msix);
	} else {
		memcpy(access->data, bytes, access->len);
	}
}

void msix_access_pending(struct msix *msix, const struct access *access)
{
	if (!access->is_write && access_fits(access, sizeof(msix->pending)))
		access_reply(access, msix->pending >> (8 * access->offset));
}

void msix_transfer(struct msix *msix, struct state *state)
{
	state_bytes(state, msix->table, msix->count * sizeof(struct msix_entry));
	state_value(state, msix->pending);
}
