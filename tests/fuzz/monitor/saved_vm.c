#include "tests/fuzz/monitor/saved_vm.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/monitor/kernels.h"
#include "vmm/config/config_json.h"
#include "vmm/snapshot/snapshot.h"

static const char document[] =
	"{\"machine-config\": {\"vcpu_count\": 1, \"mem_size_mib\": 2}, \"boot-source\": {},"
	" \"drives\": [{\"drive_id\": \"a\", \"is_root_device\": true}],"
	" \"network-interfaces\": [{\"iface_id\": \"a\"}], \"vsock\": {\"guest_cid\": 3},"
	" \"entropy\": {\"rate_limiter\": {\"ops\": {\"size\": 10, \"refill_time\": 100}}}}";

/* Read-only, and with flags of its own, so that no input can change it for the next. */
static int reopen(int fd)
{
	autofree char *path = xasprintf("/proc/self/fd/%d", fd);

	return open(path, O_RDONLY | O_CLOEXEC);
}

static int make_file(struct buffer contents, uint64_t size)
{
	int fd = fuzz_file(contents.data, contents.len);

	require(ftruncate(fd, MAX(size, contents.len)) == 0);
	buffer_free(&contents);
	return fd;
}

int saved_vm_open(const struct saved_vm *saved, enum file_kind kind)
{
	switch (kind) {
	case FILE_KERNEL:
		return make_file(kernel_make_elf(), 0);
	case FILE_DISK:
		return make_file((struct buffer){ 0 }, MIB);
	case FILE_EMPTY:
		return fuzz_file("", 0);
	case FILE_LISTENER:
		return fuzz_listener();
	case FILE_SOCKET:
		return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	case FILE_SAVED_STATE:
		return reopen(saved->state_fd);
	case FILE_SAVED_MEMORY:
		return reopen(saved->memory_fd);
	}
	return -1;
}

static void add(const struct saved_vm *saved, struct descriptors *fds, enum file_kind kind,
		const char *name)
{
	struct error err;

	require(descriptors_add(fds, saved_vm_open(saved, kind), name, &err) == 0);
}

void saved_vm_add_devices(const struct saved_vm *saved, struct descriptors *fds)
{
	add(saved, fds, FILE_DISK, "drive:a");
	add(saved, fds, FILE_SOCKET, "net:a");
	add(saved, fds, FILE_LISTENER, "vsock");
}

struct making {
	struct vm_config config;
	struct descriptors fds;
};

static int put_section(void *context, const struct config_section *section, json_t *body,
		       struct error *err)
{
	struct making *making = context;

	return section->put(&making->config, &(struct config_change){ body, .fds = &making->fds },
			    err);
}

void saved_vm_make(struct saved_vm *saved)
{
	struct making making = { 0 };
	struct error err;
	autojson json_t *sections = fields_parse(document, strlen(document), &err);

	*saved = (struct saved_vm){ pretend_host(), fuzz_file("", 0), fuzz_file("", 0) };
	config_init(&making.config);
	making.config.uses_pci = making.config.has_keyboard = true;
	add(saved, &making.fds, FILE_KERNEL, "kernel");
	saved_vm_add_devices(saved, &making.fds);
	require(config_walk(sections, put_section, &making, &err) == 0);

	struct vm *vm = vm_boot(&saved->host, &making.config, &err);

	if (!vm || snapshot_create(vm, SNAPSHOT_FULL, saved->state_fd, saved->memory_fd, false,
				   &err) < 0) {
		fprintf(stderr, "make the snapshot for the seeds: %s\n", err.text);
		abort();
	}
	vm_destroy(vm);
	config_free(&making.config);
}
