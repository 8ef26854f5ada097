#include "api/model/objects/rows.h"

const char *const quota_names[QUOTA_KINDS] = { "sandboxes",	     "cpus",
					       "memoryMib",	     "diskMib",
					       "requestsPerMinute",  "bandwidthMbit",
					       "diskBytesPerSecond", "diskOpsPerSecond" };

const char *account_state_name(enum account_state state)
{
	static const char *const names[] = { "open", "closed", "erased" };

	return names[state];
}

json_t *account_quotas_to_json(const uint64_t quotas[QUOTA_KINDS])
{
	json_t *object = json_object();

	for (unsigned i = 0; i < QUOTA_KINDS; i++)
		json_object_set_new(object, quota_names[i], json_from_count(quotas[i]));
	return object;
}

void sandbox_row_draw_identity(struct sandbox_row *row)
{
	random_hex(row->id, MACHINE_ID_DIGITS);
	random_hex(row->machine_id, sizeof(row->machine_id) - 1);
	random_bytes(row->ssh_seed, sizeof(row->ssh_seed));
}

uint64_t image_row_disk_mib(const struct image_row *row)
{
	return ALIGN_UP(number_field(row->details, "diskBytes"), MIB) / MIB;
}

void sandbox_row_free(struct sandbox_row *row)
{
	spec_free(&row->spec);
}

void snapshot_row_free(struct snapshot_row *row)
{
	spec_free(&row->spec);
}

void image_row_free(struct image_row *row)
{
	json_decrefp(&row->details);
}

void environment_row_free(struct environment_row *row)
{
	json_decrefp(&row->content);
}

void port_list_free(struct port_list *list)
{
	free(list->all);
}
