#include "vmm/vm/lines.h"

#include <sys/eventfd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "vmm/vm/arch.h"

static struct vm *vm_of(struct board *board)
{
	return container_of(board, struct vm, board);
}

int lines_open_pin(struct vm *vm, uint32_t pin, struct error *err)
{
	struct lines *lines = &vm->lines;
	autoclose int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return error_set(err, errno, "create an eventfd");

	struct kvm_irqfd irqfd = { .fd = fd, .gsi = pin };

	if (kvm_call(vm->fd, KVM_IRQFD, &irqfd, err) < 0)
		return -1;
	lines->items = xrealloc(lines->items, (lines->count + 1) * sizeof(struct line));
	lines->items[lines->count] = (struct line){ .fd = take_fd(&fd), .gsi = pin };
	return lines->count++;
}

static int open_line(struct board *board, struct error *err)
{
	struct vm *vm = vm_of(board);

	return lines_open_pin(vm, arch_pin_count + vm->lines.count, err);
}

static int set_routes(struct vm *vm, struct error *err)
{
	const struct lines *lines = &vm->lines;
	autofree struct kvm_irq_routing *table = xcalloc(
		1, sizeof(*table) + (arch_pin_count + lines->count) * sizeof(table->entries[0]));

	for (uint32_t pin = 0; pin < arch_pin_count; pin++)
		table->entries[table->nr++] = (struct kvm_irq_routing_entry){
			.gsi = pin,
			.type = KVM_IRQ_ROUTING_IRQCHIP,
			.u.irqchip = { .irqchip = arch_pin_chip, .pin = pin },
		};
	for (const struct line *line = lines->items; line < lines->items + lines->count; line++)
		if (line->routed) {
			arch_route_message(&table->entries[table->nr], line->address, line->data);
			table->entries[table->nr++].gsi = line->gsi;
		}
	return kvm_call(vm->fd, KVM_SET_GSI_ROUTING, table, err);
}

int lines_commit(struct vm *vm, struct error *err)
{
	vm->lines.committed = true;
	for (unsigned i = 0; i < vm->lines.count; i++)
		if (vm->lines.items[i].routed)
			return set_routes(vm, err);
	return 0;
}

static void route_line(struct board *board, unsigned index, uint64_t address, uint32_t data)
{
	struct vm *vm = vm_of(board);
	struct line *line = &vm->lines.items[index];
	struct error err;

	if (line->routed && line->address == address && line->data == data)
		return;
	line->routed = true;
	line->address = address;
	line->data = data;
	if (vm->lines.committed && set_routes(vm, &err) < 0)
		vm_request_stop(vm, VM_FAILED, &err);
}

static void raise_line(struct board *board, unsigned index)
{
	eventfd_write(vm_of(board)->lines.items[index].fd, 1);
}

/* It fails if the guest lays one BAR over another. Those kicks then cost an exit, and still work.
 */
static void set_doorbell(struct board *board, int event_fd, uint64_t address, bool attached)
{
	struct error ignored;
	struct kvm_ioeventfd doorbell = {
		.addr = address,
		.len = 0, /* any, which spares KVM decoding the instruction */
		.fd = event_fd,
		.flags = attached ? 0 : KVM_IOEVENTFD_FLAG_DEASSIGN,
	};

	kvm_call(vm_of(board)->fd, KVM_IOEVENTFD, &doorbell, &ignored);
}

const struct board_ops lines_board_ops = { open_line, route_line, raise_line, set_doorbell };

void lines_destroy(struct lines *lines)
{
	for (unsigned i = 0; i < lines->count; i++)
		close_fd(&lines->items[i].fd);
	free(lines->items);
}
