#include "vmm/config/config.h"
#include "vmm/config/left_out.h"

static uint32_t read_target(const struct vm_config *config, struct fields *f)
{
	fields_require(f, "amount_mib");
	return fields_number(f, "amount_mib", 0, config->machine.memory_mib, 0) *
	       BALLOON_PAGES_PER_MIB;
}

static int store(struct vm_config *config, const struct balloon_config *balloon, struct fields *f)
{
	if (fields_finish(f) < 0)
		return -1;
	config->balloon = *balloon;
	config->has_balloon = true;
	return 0;
}

int config_put_balloon(struct vm_config *config, const struct config_change *change,
		       struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	struct balloon_config balloon = {
		read_target(config, &f),
		fields_number(&f, "stats_polling_interval_s", 0, UINT16_MAX, 0),
		fields_bool(&f, "deflate_on_oom", false),
		fields_bool(&f, "free_page_reporting", false),
	};

	fields_refuse(&f, "free_page_hinting", NO_HINTING);
	return store(config, &balloon, &f);
}

int config_patch_balloon(struct vm_config *config, const struct config_change *change,
			 struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	struct balloon_config balloon = config->balloon;

	if (!config->has_balloon)
		return error_set(err, 0, "there is no balloon; one is added before the start");
	balloon.target_pages = read_target(config, &f);
	return store(config, &balloon, &f);
}

int config_patch_balloon_statistics(struct vm_config *config, const struct config_change *change,
				    struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	struct balloon_config balloon = config->balloon;

	if (!balloon.statistics_interval_s)
		return error_set(err, 0,
				 "statistics are turned on with PUT /balloon, before the start");
	fields_require(&f, "stats_polling_interval_s");
	balloon.statistics_interval_s =
		fields_number(&f, "stats_polling_interval_s", 1, UINT16_MAX, 0);
	return store(config, &balloon, &f);
}
