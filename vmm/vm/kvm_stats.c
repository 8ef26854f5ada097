#include "vmm/vm/kvm_stats.h"

#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"

#define PARK_TIMEOUT_MS 10000

/* A number, or an array for a histogram. */
static json_t *read_values(int fd, uint64_t offset, unsigned count)
{
	autofree uint64_t *values = xcalloc(count, sizeof(*values));

	if (pread_full(fd, values, count * sizeof(*values), offset) < 0)
		return json_null();
	if (count == 1)
		return json_integer(values[0]);

	json_t *list = json_array();

	for (unsigned i = 0; i < count; i++)
		json_array_append_new(list, json_integer(values[i]));
	return list;
}

/* Documentation/virt/kvm/api.rst, KVM_GET_STATS_FD. */
static json_t *read_statistics(int owner_fd)
{
	autoclose int fd = ioctl(owner_fd, KVM_GET_STATS_FD, 0);
	struct kvm_stats_header header;
	json_t *statistics = json_object();

	if (pread_full(fd, &header, sizeof(header), 0) < 0)
		return statistics;

	size_t size = sizeof(struct kvm_stats_desc) + header.name_size;
	autofree struct kvm_stats_desc *desc = xcalloc(1, size + 1);

	for (uint32_t i = 0; i < header.num_desc; i++)
		if (pread_full(fd, desc, size, header.desc_offset + i * size) == 0)
			json_object_set_new(
				statistics, desc->name,
				read_values(fd, header.data_offset + desc->offset, desc->size));
	return statistics;
}

json_t *kvm_stats_read(struct vm *vm)
{
	json_t *vcpus = json_array();

	/* A request to a vCPU waits for as long as that is in the guest, even halted. */
	bool is_parked = !vm->running || vcpu_set_pause(&vm->cpus, clock_deadline(PARK_TIMEOUT_MS));

	for (unsigned i = 0; is_parked && i < vm->cpus.count; i++)
		json_array_append_new(vcpus, read_statistics(vm->cpus.vcpus[i].fd));
	if (vm->running)
		vcpu_set_resume(&vm->cpus);
	return json_pack("{so so}", "vm", read_statistics(vm->fd), "vcpus", vcpus);
}
