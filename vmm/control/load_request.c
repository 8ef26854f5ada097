#include "vmm/control/load_request.h"

#include <limits.h>
#include <stdio.h>

#include "vmm/config/left_out.h"

/* id_field is NULL for the vsock device, of which there is only one. */
static int add_override(struct load_request *load, json_t *object, const char *prefix,
			const char *id_field, const char *path_field, struct error *err)
{
	struct override *override = &load->overrides[load->override_count++];
	struct fields f = fields_begin(object, err);
	const char *id = id_field ? fields_string(&f, id_field, ID_MAX) : NULL;

	if (id_field)
		fields_require(&f, id_field);
	fields_require(&f, path_field);
	override->path = fields_string(&f, path_field, PATH_MAX);
	snprintf(override->name, sizeof(override->name), "%s%s", prefix, id ?: "");
	return fields_finish(&f);
}

static int read_backend(struct load_request *load, json_t *object, struct error *err)
{
	struct fields f = fields_begin(object, err);

	if (load->memory_paths[0])
		return error_set(err, 0, "give \"mem_backend\" or \"mem_file_path\", not both");
	fields_require(&f, "backend_type");
	if (fields_choice(&f, "backend_type", (const char *const[]){ "File", "Uffd", NULL }))
		fields_fail(&f, "backend_type", "cannot be \"Uffd\": " NO_USERFAULTFD);
	load->memory_paths[0] = fields_string(&f, "backend_path", PATH_MAX);
	return fields_finish(&f);
}

int load_request_parse(struct load_request *load, json_t *body, struct error *err)
{
	struct fields f = fields_begin(body, err);
	json_t *backend = fields_object(&f, "mem_backend");
	json_t *layers = fields_array(&f, "mem_layers", MEMORY_LAYERS_MAX);
	json_t *drives = fields_array(&f, "drive_overrides", DRIVES_MAX);
	json_t *interfaces = fields_array(&f, "network_overrides", INTERFACES_MAX);
	json_t *vsock = fields_object(&f, "vsock_override");
	json_t *item;
	size_t i;

	*load = (struct load_request){ 0 };
	load->state_path = fields_string(&f, "snapshot_path", PATH_MAX);
	load->memory_paths[0] = fields_string(&f, "mem_file_path", PATH_MAX);
	load->working_set_path = fields_string(&f, "working_set_path", PATH_MAX);
	load->read_log_path = fields_string(&f, "read_log_path", PATH_MAX);
	load->records_working_set = fields_bool(&f, "record_working_set", false);
	load->resume = fields_bool(&f, "resume_vm", false);
	load->tracks_dirty_pages = fields_bool(&f, "track_dirty_pages", false);
	load->tracks_dirty_pages |= fields_bool(&f, "enable_diff_snapshots", false);
	fields_refuse(&f, "clock_realtime", "set the guest's clock after the load");
	fields_choice(&f, "huge_pages", (const char *const[]){ "Snapshot", "None", NULL });
	json_array_foreach(layers, i, item)
		if (!(load->memory_paths[1 + i] = json_string_value(item)))
			fields_fail(&f, "mem_layers", "must be an array of paths");
	if (fields_finish(&f) < 0 || (backend && read_backend(load, backend, err) < 0))
		return -1;

	json_array_foreach(drives, i, item)
		if (add_override(load, item, "drive:", "drive_id", "path_on_host", err) < 0)
			return error_prefix(err, "drive_overrides");
	json_array_foreach(interfaces, i, item)
		if (add_override(load, item, "net:", "iface_id", "host_dev_name", err) < 0)
			return error_prefix(err, "network_overrides");
	if (vsock && add_override(load, vsock, "vsock", NULL, "uds_path", err) < 0)
		return error_prefix(err, "vsock_override");
	return 0;
}
