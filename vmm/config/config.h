/* What a VM is made of, and its JSON form, which is Firecracker's. */
#pragma once

#include "devices/virtio/balloon.h"
#include "devices/virtio/limiter.h"
#include "lib/proto/control.h"
#include "lib/proto/cpu_baseline.h"

#define VCPUS_MAX 32
#define MEMORY_MIB_MAX (1024 * 1024)
#define DRIVES_MAX 16
#define INTERFACES_MAX 8
#define ID_MAX 64
#define BOOT_ARGS_MAX 1900

/* Something of the host's. The VM process only ever uses fd; path is a label. */
struct resource {
	char *path;
	int fd;
};

struct machine_config {
	unsigned vcpu_count;
	uint64_t memory_mib;
	bool smt, tracks_dirty_pages, has_vmgenid;
	enum cpu_baseline baseline;
};

struct boot_config {
	bool present;
	struct resource kernel, initrd;
	char *args;
};

struct drive_config {
	char id[ID_MAX + 1];
	struct resource disk;
	char partuuid[40];
	bool is_root, read_only, writeback, direct, waits_for_space;
	unsigned queue_count;
	struct limiter_rates limits;
};

struct interface_config {
	char id[ID_MAX + 1];
	struct resource tap;
	bool has_mac;
	uint8_t mac[6];
	uint16_t mtu;
	struct limiter_rates rx_limits, tx_limits;
};

struct socket_config {
	bool present;
	uint32_t guest_cid;
	struct resource listener, dialer;
	/* The interface, if any, whose rate limiters also cover connections to one port of the
	 * guest. */
	char limited_by[ID_MAX + 1];
	uint32_t limited_port;
};

struct vm_config {
	/* These two come from the command line, or from a snapshot. */
	bool uses_pci, has_keyboard;
	struct machine_config machine;
	struct boot_config boot;
	struct drive_config drives[DRIVES_MAX]; /* the root first */
	unsigned drive_count;
	struct interface_config interfaces[INTERFACES_MAX];
	unsigned interface_count;
	struct socket_config vsock;
	bool has_entropy;
	struct limiter_rates entropy_limits;
	bool has_balloon;
	struct balloon_config balloon;
};

/* One section's body, with the descriptors that came with it. id is from the URL, or NULL. */
struct config_change {
	json_t *body;
	const char *id;
	struct descriptors *fds;
	/* From a snapshot: it names the kernel, which is in memory by now. */
	bool restoring;
};

void config_init(struct vm_config *config);
void config_free(struct vm_config *config);

/* A change that fails leaves config as it was. */
typedef int config_setter(struct vm_config *config, const struct config_change *change,
			  struct error *err);
config_setter config_put_machine, config_patch_machine, config_put_boot, config_put_drive,
	config_put_interface, config_patch_interface, config_put_vsock, config_put_entropy,
	config_put_balloon, config_patch_balloon, config_patch_balloon_statistics;

/* Reads PATCH /drives/{id} into a copy of the drive. Its disk is the change's, or has no fd. */
int config_read_drive_patch(struct vm_config *config, const struct config_change *change,
			    struct drive_config *changed, struct error *err);
/* Takes the disk over from the change, if there is one. */
void config_commit_drive_patch(struct vm_config *config, const struct config_change *change,
			       const struct drive_config *changed);

struct drive_config *config_find_drive(struct vm_config *config, const char *id);
struct interface_config *config_find_interface(struct vm_config *config, const char *id);

/* Replaces the label, unless path is NULL. */
void resource_rename(struct resource *resource, const char *path);
