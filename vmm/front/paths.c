#include "vmm/front/paths.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clone_file.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/proto/http.h"
#include "vmm/base/record.h"
#include "vmm/base/tap.h"
#include "vmm/config/options.h"
#include "vmm/control/load_request.h"
#include "vmm/memory/memory.h"

void paths_init(struct paths *paths)
{
	*paths = (struct paths){
		.named = json_object(),
		.vsock = NO_VSOCK_SOCKET,
		.pending_vsock = NO_VSOCK_SOCKET,
		.state_fd = -1,
		.memory_fd = -1,
	};
}

void paths_destroy(struct paths *paths)
{
	json_decref(paths->named);
	vsock_socket_remove(&paths->vsock);
}

static const char *text_of(const json_t *object, const char *field)
{
	return json_string_value(json_object_get(object, field));
}

/* With no path, it is for the VM process to say whether that is a mistake. */
static int open_file(struct descriptors *fds, const char *name, const char *what, const char *path,
		     int mode, struct error *err)
{
	if (!path || descriptors_find(fds, name) >= 0)
		return 0;

	/* Non-blocking, or a FIFO would hang us. */
	int fd = open(path, mode | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);

	if (fd >= 0)
		return descriptors_add(fds, fd, name, err);
	error_set(err, errno, "open %s %s", what, path);
	if (mode == O_RDWR && (err->code == EACCES || err->code == EROFS))
		return error_remedy(err, "give this user access, or set \"is_read_only\"");
	return error_remedy(err, "check the path and its permissions");
}

/* A FIFO is opened for reading too, so that it needs no reader yet. */
static int open_output(struct control_request *request, const char *name, const char *field,
		       struct error *err)
{
	const char *path = text_of(request->body, field);
	struct stat st;
	bool is_fifo = path && stat(path, &st) == 0 && S_ISFIFO(st.st_mode);

	return open_file(request->fds, name, "the output", path,
			 O_CREAT | (is_fifo ? O_RDWR : O_WRONLY), err);
}

static int open_device(struct paths *paths, struct descriptors *fds, const char *name,
		       const char *path, bool read_only, struct error *err)
{
	const char *before = text_of(json_object_get(paths->named, name), "path");
	bool handed_over = descriptors_find(fds, name) >= 0;

	/* Beside a descriptor, a path is only a label. */
	json_object_set_new(
		paths->pending_named, name,
		json_pack("{ss? sb}", "path", handed_over ? NULL : path, "read_only", read_only));
	if (!path || handed_over)
		return 0;
	if (text_after(name, "drive:"))
		return open_file(fds, name, "the disk", path, read_only ? O_RDONLY : O_RDWR, err);
	/* A TAP or a socket cannot be opened twice, so the VM process keeps the one it has. */
	if (before && text_equal(before, path))
		return 0;
	if (text_equal(name, "vsock"))
		return paths->pending_vsock.path
			       ? 0
			       : vsock_socket_open(&paths->pending_vsock, path, fds, err);

	int fd = tap_open(path, err);

	return fd < 0 ? -1 : descriptors_add(fds, fd, name, err);
}

static int add_copy(struct descriptors *fds, int fd, const char *name, struct error *err)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 ? error_set(err, errno, "open a file for the snapshot")
			: descriptors_add(fds, copy, name, err);
}

static int open_for_create(struct paths *paths, const json_t *body, struct descriptors *fds,
			   struct error *err)
{
	const char *state = text_of(body, "snapshot_path"),
		   *memory = text_of(body, "mem_file_path");

	paths->is_diff = text_equal(text_of(body, "snapshot_type") ?: "", "Diff");
	if (paths->is_diff && paths->has_lost_snapshot)
		return error_set(err, 0,
				 "the last snapshot could not be saved; take a \"Full\" one");
	if (state && memory && text_equal(state, memory))
		return error_set(err, 0, "\"snapshot_path\" and \"mem_file_path\" must differ");
	if (memory && descriptors_find(fds, "memory") < 0 &&
	    (new_file_open(&paths->memory_file, memory, err) < 0 ||
	     (paths->memory_fd = open_scratch_beside(memory, err)) < 0 ||
	     add_copy(fds, paths->memory_fd, "memory", err) < 0))
		return -1;
	if (!state || descriptors_find(fds, "snapshot") >= 0)
		return 0;
	if (new_file_open(&paths->state_file, state, err) < 0)
		return -1;
	paths->state_fd = memfd_create("state", MFD_CLOEXEC);
	return add_copy(fds, paths->state_fd, "snapshot", err);
}

static json_t *read_saved_paths(int state_fd, struct error *err)
{
	autobuffer struct buffer text = { 0 };
	uint64_t offset = 0;
	int found = record_read(state_fd, &offset, RECORD_PATHS, &text, err);

	if (found < 0)
		return NULL;
	return found ? fields_parse(buffer_text(&text), text.len, err) : json_object();
}

static int open_devices_for_load(struct paths *paths, const struct load_request *load,
				 json_t *saved, struct descriptors *fds, struct error *err)
{
	const char *name;
	json_t *entry;

	for (unsigned i = 0; i < load->override_count; i++) {
		name = load->overrides[i].name;
		if (!text_is_name(name, DESCRIPTOR_NAME_SIZE, ":_-"))
			return error_set(err, 0, "there is no device %s to override", name);
		entry = json_object_get(json_object_get(saved, name), "read_only");
		json_object_set_new(saved, name,
				    json_pack("{ss sb}", "path", load->overrides[i].path,
					      "read_only", json_is_true(entry)));
	}
	json_object_foreach(saved, name, entry) {
		if (!text_is_name(name, DESCRIPTOR_NAME_SIZE - 1, ":_-"))
			return error_set(err, 0, "the state file names a device that cannot exist");
		if (open_device(paths, fds, name, text_of(entry, "path"),
				json_is_true(json_object_get(entry, "read_only")), err) < 0)
			return -1;
	}
	return 0;
}

static int open_for_load(struct paths *paths, json_t *body, struct descriptors *fds,
			 struct error *err)
{
	/* A state file that came as a descriptor may be a VM process's work, paths and all. */
	bool believe_paths = descriptors_find(fds, "snapshot") < 0;
	struct load_request load;

	if (load_request_parse(&load, body, err) < 0 ||
	    open_file(fds, "snapshot", "the state file", load.state_path, O_RDONLY, err) < 0 ||
	    open_file(fds, "working-set", "the working set", load.working_set_path, O_RDONLY, err) <
		    0 ||
	    open_file(fds, "read-log", "the read log", load.read_log_path,
		      O_WRONLY | O_CREAT | O_APPEND, err) < 0)
		return -1;
	for (unsigned i = 0; i < MEMORY_FILES_MAX; i++) {
		autofree char *name = i ? xasprintf("memory:%u", i) : xstrdup("memory");

		if (open_file(fds, name, "the memory file", load.memory_paths[i], O_RDONLY, err) <
		    0)
			return -1;
	}

	autojson json_t *saved = believe_paths && load.state_path
					 ? read_saved_paths(descriptors_find(fds, "snapshot"), err)
					 : json_object();

	if (!saved || open_devices_for_load(paths, &load, saved, fds, err) < 0)
		return error_prefix(err, "load the snapshot");
	return 0;
}

static int open_listed_device(struct paths *paths, struct control_request *request,
			      const char *prefix, const char *id, const char *field,
			      struct error *err)
{
	autofree char *name = xasprintf("%s%s", prefix, id);

	if (!text_is_name(id, ID_MAX, "_-"))
		return error_set(err, 0, "an id is 1 to 64 letters, digits, '_' and '-'");
	return open_device(paths, request->fds, name, text_of(request->body, field),
			   json_is_true(json_object_get(request->body, "is_read_only")), err);
}

static int open_new_disk(struct paths *paths, struct control_request *request, const char *id,
			 struct error *err)
{
	autofree char *name = xasprintf("drive:%s", id);
	json_t *before = json_object_get(paths->named, name);
	const char *path = text_of(request->body, "path_on_host");

	if (!path && descriptors_find(request->fds, name) < 0)
		return 0;
	/* The VM process would refuse these too, but only once it had the file. */
	if (paths->fixed_drives)
		return error_set(err, 0, FIXED_DRIVES_REFUSAL);
	if (!before && descriptors_find(request->fds, name) < 0)
		return error_set(err, 0,
				 "there is no drive %s, or it came with a snapshot's descriptor "
				 "and takes only a descriptor",
				 id);
	return open_device(paths, request->fds, name, path,
			   json_is_true(json_object_get(before, "read_only")), err);
}

int paths_open(struct paths *paths, struct control_request *request, struct error *err)
{
	char id[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE];
	struct descriptors *fds = request->fds;
	json_t *body = request->body;

	paths->pending_named = json_object();
	if (text_equal(request->method, "PATCH") && http_match("/drives/{}", request->path, id) &&
	    text_is_name(id[0], ID_MAX, "_-"))
		return open_new_disk(paths, request, id[0], err);
	if (!text_equal(request->method, "PUT"))
		return 0;
	if (http_match("/logger", request->path, id))
		return open_output(request, "log", "log_path", err);
	if (http_match("/metrics", request->path, id))
		return open_output(request, "metrics", "metrics_path", err);
	if (http_match("/serial", request->path, id))
		return open_output(request, "serial", "serial_out_path", err);
	if (http_match("/boot-source", request->path, id))
		return open_file(fds, "kernel", "the kernel", text_of(body, "kernel_image_path"),
				 O_RDONLY, err)
			       ?: open_file(fds, "initrd", "the initrd",
					    text_of(body, "initrd_path"), O_RDONLY, err);
	if (http_match("/drives/{}", request->path, id))
		return open_listed_device(paths, request, "drive:", id[0], "path_on_host", err);
	if (http_match("/network-interfaces/{}", request->path, id))
		return open_listed_device(paths, request, "net:", id[0], "host_dev_name", err);
	if (http_match("/vsock", request->path, id))
		return open_device(paths, fds, "vsock", text_of(body, "uds_path"), false, err);
	if (http_match("/trace", request->path, id))
		return open_file(fds, "trace", "the trace file", text_of(body, "trace_path"),
				 O_WRONLY | O_CREAT, err);
	if (http_match("/snapshot/create", request->path, id))
		return open_for_create(paths, body, fds, err);
	if (http_match("/snapshot/working-set", request->path, id))
		return open_file(fds, "working-set", "the working set",
				 text_of(body, "working_set_path"), O_WRONLY | O_CREAT, err);
	if (http_match("/snapshot/load", request->path, id))
		return open_for_load(paths, body, fds, err);
	return 0;
}

static int write_state_file(struct paths *paths, struct error *err)
{
	autofree char *named = json_dumps(paths->named, JSON_COMPACT);
	autobuffer struct buffer file = { 0 };

	record_append(&file, RECORD_PATHS, named, strlen(named));
	if (lseek(paths->state_fd, 0, SEEK_SET) < 0 ||
	    read_to_end(paths->state_fd, &file, RECORD_MAX) < 0 ||
	    write_full(paths->state_file.fd, file.data, file.len) < 0)
		return error_set(err, errno, "write %s", paths->state_file.path);
	return 0;
}

/* As Firecracker does, a diff is merged into a memory file that has its name already. */
static int write_memory_file(struct paths *paths, struct error *err)
{
	const struct new_file *file = &paths->memory_file;
	bool is_partial = paths->is_diff && !memory_file_is_whole(paths->memory_fd);
	autoclose int old = is_partial ? open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

	if (is_partial && old < 0 && errno != ENOENT)
		return error_set(err, errno, "merge the diff into %s", file->path);

	bool merges = file_size(old) > 0;

	if (merges && (file_size(old) != file_size(paths->memory_fd) ||
		       !memory_diff_follows(paths->memory_fd, old)))
		return error_set(err, 0,
				 "%s is not the snapshot that this diff follows, and is left as it "
				 "was; take a \"Full\" snapshot",
				 file->path);
	if (merges ? clone_file(old, file->fd) ?: copy_file(paths->memory_fd, file->fd)
		   : clone_file(paths->memory_fd, file->fd))
		return error_set(err, errno, "write %s", file->path);
	return 0;
}

static int publish_snapshot(struct paths *paths, struct error *err)
{
	if ((paths->memory_file.path && write_memory_file(paths, err) < 0) ||
	    (paths->state_file.path && write_state_file(paths, err) < 0) ||
	    (paths->memory_file.path && new_file_publish(&paths->memory_file, err) < 0))
		return -1;
	return paths->state_file.path ? new_file_publish(&paths->state_file, err) : 0;
}

int paths_commit(struct paths *paths, struct error *err)
{
	json_object_update(paths->named, paths->pending_named);
	if (paths->pending_vsock.path) {
		vsock_socket_remove(&paths->vsock);
		paths->vsock = paths->pending_vsock;
		paths->pending_vsock = NO_VSOCK_SOCKET;
	}

	int result = publish_snapshot(paths, err);

	if (result < 0 || (paths->memory_file.path && memory_file_is_whole(paths->memory_fd)))
		paths->has_lost_snapshot = result < 0;
	return result;
}

void paths_discard(struct paths *paths)
{
	json_decref(paths->pending_named);
	paths->pending_named = NULL;
	vsock_socket_remove(&paths->pending_vsock);
	new_file_close(&paths->state_file);
	new_file_close(&paths->memory_file);
	close_fd(&paths->state_fd);
	close_fd(&paths->memory_fd);
}
