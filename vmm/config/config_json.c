#include "vmm/config/config_json.h"

#include "vmm/config/left_out.h"

static const struct config_section sections[] = {
	{ "machine-config", NULL, config_put_machine },
	{ "boot-source", NULL, config_put_boot },
	{ "drives", "drive_id", config_put_drive },
	{ "network-interfaces", "iface_id", config_put_interface },
	{ "vsock", NULL, config_put_vsock },
	{ "entropy", NULL, config_put_entropy },
	{ "balloon", NULL, config_put_balloon },
};

int config_walk(json_t *document, config_visitor *visit, void *context, struct error *err)
{
	struct fields f = fields_begin(document, err);
	json_t *values[ARRAY_SIZE(sections)], *item;
	size_t index;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		values[i] = sections[i].id_field ? fields_array(&f, sections[i].name, DRIVES_MAX)
						 : fields_object(&f, sections[i].name);
	fields_refuse(&f, "cpu-config", NO_CPU_TEMPLATES);
	fields_refuse(&f, "mmds-config", NO_METADATA_SERVICE);
	fields_refuse(&f, "memory-hotplug", NO_MEMORY_HOTPLUG);
	if (json_array_size(fields_array(&f, "pmem", DRIVES_MAX)))
		fields_refuse(&f, "pmem", NO_PMEM);
	if (fields_finish(&f) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (json_is_object(values[i]) && visit(context, &sections[i], values[i], err) < 0)
			return error_prefix(err, "%s", sections[i].name);
		json_array_foreach(values[i], index, item)
			if (visit(context, &sections[i], item, err) < 0)
				return error_prefix(err, "%s[%zu]", sections[i].name, index);
	}
	return 0;
}

static int bucket_from_json(json_t *object, struct bucket_rate *rate, struct error *err)
{
	if (!object)
		return 0;

	struct fields f = fields_begin(object, err);

	fields_require(&f, "size");
	fields_require(&f, "refill_time");
	rate->size = fields_number(&f, "size", 0, BUCKET_SIZE_MAX, 0);
	rate->refill_ms = fields_number(&f, "refill_time", 0, BUCKET_REFILL_MS_MAX, 0);
	rate->one_time_burst = fields_number(&f, "one_time_burst", 0, BUCKET_SIZE_MAX, 0);
	return fields_finish(&f);
}

void limits_from_json(struct fields *f, const char *name, struct limiter_rates *limits)
{
	json_t *object = fields_object(f, name);
	struct error err;

	if (!object)
		return;

	struct fields buckets = fields_begin(object, &err);
	json_t *bandwidth = fields_object(&buckets, "bandwidth");
	json_t *ops = fields_object(&buckets, "ops");

	if (fields_finish(&buckets) < 0 || bucket_from_json(bandwidth, &limits->bytes, &err) < 0 ||
	    bucket_from_json(ops, &limits->ops, &err) < 0)
		fields_fail(f, name, "is not valid: %s", err.text);
}

static json_t *bucket_to_json(const struct bucket_rate *rate)
{
	if (!rate->size)
		return NULL;
	return json_pack("{sI sI sI}", "size", (json_int_t)rate->size, "refill_time",
			 (json_int_t)rate->refill_ms, "one_time_burst",
			 (json_int_t)rate->one_time_burst);
}

static json_t *limits_to_json(const struct limiter_rates *limits)
{
	if (!limits->bytes.size && !limits->ops.size)
		return NULL;
	return json_pack("{so? so?}", "bandwidth", bucket_to_json(&limits->bytes), "ops",
			 bucket_to_json(&limits->ops));
}

json_t *machine_to_json(const struct machine_config *machine)
{
	return json_pack("{si sI sb sb ss sb ss}", "vcpu_count", machine->vcpu_count,
			 "mem_size_mib", (json_int_t)machine->memory_mib, "smt", machine->smt,
			 "track_dirty_pages", machine->tracks_dirty_pages, "huge_pages", "None",
			 "vmgenid", machine->has_vmgenid, "cpu_baseline",
			 cpu_baseline_names[machine->baseline]);
}

json_t *balloon_to_json(const struct balloon_config *balloon)
{
	return json_pack(
		"{si sb si sb}", "amount_mib", (int)(balloon->target_pages / BALLOON_PAGES_PER_MIB),
		"deflate_on_oom", balloon->deflates_on_oom, "stats_polling_interval_s",
		balloon->statistics_interval_s, "free_page_reporting", balloon->reports_free_pages);
}

static json_t *boot_to_json(const struct boot_config *boot)
{
	if (!boot->present)
		return NULL;
	return json_pack("{ss? ss? ss?}", "kernel_image_path", boot->kernel.path, "initrd_path",
			 boot->initrd.path, "boot_args", boot->args);
}

static json_t *drive_to_json(const struct drive_config *drive)
{
	return json_pack("{ss ss? ss? sb sb ss ss sb sb so? so?}", "drive_id", drive->id,
			 "path_on_host", drive->disk.path, "partuuid",
			 *drive->partuuid ? drive->partuuid : NULL, "is_root_device",
			 drive->is_root, "is_read_only", drive->read_only, "cache_type",
			 drive->writeback ? "Writeback" : "Unsafe", "io_engine", "Async", "direct",
			 drive->direct, "wait_for_space", drive->waits_for_space, "num_queues",
			 drive->queue_count ? json_integer(drive->queue_count) : NULL,
			 "rate_limiter", limits_to_json(&drive->limits));
}

static json_t *interface_to_json(const struct interface_config *interface)
{
	const uint8_t *mac = interface->mac;
	json_t *mac_text = !interface->has_mac
				   ? NULL
				   : json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1],
						  mac[2], mac[3], mac[4], mac[5]);

	return json_pack("{ss ss? so? so? so? so?}", "iface_id", interface->id, "host_dev_name",
			 interface->tap.path, "guest_mac", mac_text, "mtu",
			 interface->mtu ? json_integer(interface->mtu) : NULL, "rx_rate_limiter",
			 limits_to_json(&interface->rx_limits), "tx_rate_limiter",
			 limits_to_json(&interface->tx_limits));
}

static json_t *vsock_to_json(const struct socket_config *vsock)
{
	json_t *object = json_pack("{sI ss?}", "guest_cid", (json_int_t)vsock->guest_cid,
				   "uds_path", vsock->listener.path);

	if (vsock->limited_port)
		json_object_update_new(object,
				       json_pack("{ss sI}", "limited_by", vsock->limited_by,
						 "limited_port", (json_int_t)vsock->limited_port));
	return object;
}

json_t *config_to_json(const struct vm_config *config)
{
	json_t *drives = json_array(), *interfaces = json_array(), *vsock = NULL, *entropy = NULL;
	json_t *balloon = NULL;

	for (unsigned i = 0; i < config->drive_count; i++)
		json_array_append_new(drives, drive_to_json(&config->drives[i]));
	for (unsigned i = 0; i < config->interface_count; i++)
		json_array_append_new(interfaces, interface_to_json(&config->interfaces[i]));
	if (config->vsock.present)
		vsock = vsock_to_json(&config->vsock);
	if (config->has_entropy)
		entropy =
			json_pack("{so?}", "rate_limiter", limits_to_json(&config->entropy_limits));
	if (config->has_balloon)
		balloon = balloon_to_json(&config->balloon);
	return json_pack("{so so? so so so? so? so?}", "machine-config",
			 machine_to_json(&config->machine), "boot-source",
			 boot_to_json(&config->boot), "drives", drives, "network-interfaces",
			 interfaces, "vsock", vsock, "entropy", entropy, "balloon", balloon);
}
