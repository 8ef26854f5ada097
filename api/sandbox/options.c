#include "api/sandbox/options.h"

#include <ctype.h>
#include <sched.h>

#include "lib/text.h"

bool is_kernel_name(const char *name)
{
	return text_is_name(name, KERNEL_NAME_MAX, "-_.") && isalnum((unsigned char)*name);
}

void sandbox_options_read(struct fields *f, struct sandbox_options *options)
{
	const char *kernel = fields_string(f, "kernel", KERNEL_NAME_MAX);
	const char *args = fields_string(f, "bootArgs", sizeof(options->boot_args) - 1);
	json_t *cpus = fields_array(f, "pinCpus", PINNED_CPUS_MAX), *cpu;
	size_t i;

	*options = (struct sandbox_options){ .trace = fields_bool(f, "trace", false) };
	if (kernel && !is_kernel_name(kernel))
		fields_fail(f, "kernel", "must be a name that 'sbx kernel ls' shows");
	snprintf(options->kernel, sizeof(options->kernel), "%s", kernel ?: "");
	snprintf(options->boot_args, sizeof(options->boot_args), "%s", args ?: "");
	json_array_foreach(cpus, i, cpu) {
		json_int_t number = json_is_integer(cpu) ? json_integer_value(cpu) : -1;

		if (number < 0 || number >= CPU_SETSIZE)
			fields_fail(f, "pinCpus", "must be the numbers of host CPUs");
		options->pinned_cpus[options->pinned_count++] = number;
	}
}

json_t *pinned_cpus_to_json(const struct sandbox_options *options)
{
	json_t *cpus = json_array();

	for (unsigned i = 0; i < options->pinned_count; i++)
		json_array_append_new(cpus, json_integer(options->pinned_cpus[i]));
	return cpus;
}

json_t *sandbox_options_to_json(const struct sandbox_options *options)
{
	return json_pack("{ss? ss? so sb}", "kernel", *options->kernel ? options->kernel : NULL,
			 "bootArgs", *options->boot_args ? options->boot_args : NULL, "pinCpus",
			 pinned_cpus_to_json(options), "trace", options->trace);
}
