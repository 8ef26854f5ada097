/*
 * One virtual machine. Its threads: one for each vCPU, one that turns the I/O loop, and the
 * caller's, which does everything declared here.
 */
#pragma once

#include "devices/legacy/serial.h"
#include "devices/virtio/virtio_mmio.h"
#include "devices/virtio/virtio_pci.h"
#include "vmm/base/trace.h"
#include "vmm/config/config.h"
#include "vmm/jail/jail.h"
#include "vmm/memory/memory.h"
#include "vmm/vm/lines.h"
#include "vmm/vm/vcpu.h"

#define VM_DEVICES_MAX (DRIVES_MAX + INTERFACES_MAX + 3)

enum vm_stop {
	VM_NOT_STOPPED,
	VM_POWERED_OFF,
	VM_REBOOTED,
	VM_PANICKED,
	VM_FAILED,
};

/* What belongs to the process rather than to the VM, and so is in no snapshot. */
struct vm_host {
	int kvm_fd; /* -1 if it could not be opened, with the reason in kvm_error */
	struct error kvm_error;
	int blank_vm_fd; /* made ahead for the first VM, or -1 */
	int pagemap_fd;
	int stop_fd; /* an eventfd, signalled when the guest stops */
	int console_input_fd;
	int console_output_fd, log_fd, metrics_fd; /* -1: the standard stream, or none */
	uint64_t console_limit;
	struct jail jail;
	bool fixed_drives;
	int trace_fd;
	uint64_t trace_limit;
	unsigned pinned_cpus[VCPUS_MAX]; /* for each vCPU in turn, starting over if there are fewer
					  */
	unsigned pinned_count;
};

struct vm_device {
	const char *id; /* of a drive or an interface; otherwise NULL */
	struct virtio_device *virtio;
	union {
		struct virtio_pci pci;
		struct virtio_mmio mmio;
	};
	struct device_trace trace;
};

struct vm {
	const struct vm_host *host;
	struct vm_config *config;
	int fd;
	struct arch_vm *arch;
	struct memory memory;
	struct lines lines;
	struct vcpu_set cpus;

	struct board board;
	bool has_loop;
	struct console console;
	struct serial serial;
	struct pci_bus bus;
	struct vm_device *devices[VM_DEVICES_MAX];
	unsigned device_count;

	struct trace trace;
	uint64_t file_size_limit;
	bool running;
	enum vm_stop stop; /* atomic */
	struct error failure;
};

/* Gives a VM with its memory reserved. Fill that, then call vm_assemble. */
struct vm *vm_new(struct vm_host *host, struct vm_config *config, struct error *err);
/* Creates KVM's side, the vCPUs and the devices. */
int vm_assemble(struct vm *vm, struct error *err);
/* Only for a VM that was not launched. */
void vm_destroy(struct vm *vm);
/* new, assemble, and load the kernel. */
struct vm *vm_boot(struct vm_host *host, struct vm_config *config, struct error *err);

/* Starts the threads and completes the jail, with the VM paused. After a failure the process has to
 * exit. */
int vm_launch(struct vm *vm, struct error *err);
void vm_resume(struct vm *vm);
int vm_pause(struct vm *vm, struct error *err);
/* Waits until the devices of a paused VM have nothing in flight. */
int vm_drain(struct vm *vm, struct error *err);
/* Ahead of the process's exit: lets disk writes and the console's last words out. */
void vm_wind_down(struct vm *vm);

/* From any thread. The first reason stands; failure goes with VM_FAILED. */
void vm_request_stop(struct vm *vm, enum vm_stop why, const struct error *failure);

static inline int vm_console_fd(const struct vm *vm)
{
	return vm->host->console_output_fd < 0 ? STDOUT_FILENO : vm->host->console_output_fd;
}

/* ioctl, with an error that names the request. */
#define kvm_call(fd, request, argument, err) \
	kvm_call_named(fd, request, (uintptr_t)(argument), #request, err)
int kvm_call_named(int fd, unsigned long request, uintptr_t argument, const char *name,
		   struct error *err);
