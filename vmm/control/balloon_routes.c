#include "vmm/control/balloon_routes.h"

#include "vmm/config/config_json.h"
#include "vmm/vm/vm_devices.h"

/* In the order of their tags. */
static const char *const statistic_names[BALLOON_STATISTICS_MAX] = {
	"swap_in",	    "swap_out",	   "major_faults",
	"minor_faults",	    "free_memory", "total_memory",
	"available_memory", "disk_caches", "hugetlb_allocations",
	"hugetlb_failures", "oom_kill",	   "alloc_stall",
	"async_scan",	    "direct_scan", "async_reclaim",
	"direct_reclaim",
};

json_t *balloon_get_config(struct monitor *monitor, struct error *err)
{
	if (monitor->config.has_balloon)
		return balloon_to_json(&monitor->config.balloon);
	error_set(err, 0, "there is no balloon; add one with PUT /balloon before the start");
	return NULL;
}

json_t *balloon_get_statistics(struct monitor *monitor, struct error *err)
{
	const struct balloon_config *config = &monitor->config.balloon;

	if (!config->statistics_interval_s) {
		error_set(err, 0, "statistics need a balloon with \"stats_polling_interval_s\"");
		return NULL;
	}

	struct balloon_status status = vm_devices_balloon_status(monitor->vm);
	json_int_t target = config->target_pages, actual = status.actual_pages;
	json_t *answer = json_pack("{sI sI sI sI}", "target_pages", target, "actual_pages", actual,
				   "target_mib", target / BALLOON_PAGES_PER_MIB, "actual_mib",
				   actual / BALLOON_PAGES_PER_MIB);

	for (unsigned tag = 0; tag < BALLOON_STATISTICS_MAX; tag++)
		if (status.known & BIT(tag))
			json_object_set_new(answer, statistic_names[tag],
					    json_integer(MIN(status.statistics[tag], INT64_MAX)));
	return answer;
}
