#include "api/routes/sandbox_json.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "api/sandbox/sandbox.h"
#include "api/store/paths.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "lib/walls.h"

#define MEMORY_MIB_MIN 128
#define MEMORY_MIB_DEFAULT 512
#define ENV_BYTES_MAX (256 * KIB)
/* Linux's limit on one argument or variable, with its NUL. */
#define ENV_ENTRY_MAX (128 * KIB)

json_t *fields_env(struct fields *f)
{
	json_t *env = fields_object(f, "env"), *value;
	const char *name;
	size_t total = 0;

	json_object_foreach(env, name, value) {
		size_t size = strlen(name) + json_string_length(value) + 2;

		if (!*name || strchr(name, '=') || !json_is_string(value))
			fields_fail(f, "env", "must map names without '=' to strings");
		if (size > ENV_ENTRY_MAX || (total += size + 8) > ENV_BYTES_MAX)
			fields_fail(f, "env", "exceeds 128 KiB in one variable or 256 KiB in all");
	}
	return env;
}

static uint64_t host_memory_mib(void)
{
	uint64_t mib = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / MIB;

	return MIN(mib, MACHINE_MEMORY_MIB_MAX);
}

/* It serves as a host name, and must not be mistaken for an id or an option. */
static bool is_valid_name(const char *name)
{
	return text_is_name(name, SANDBOX_NAME_MAX, "-_.") && isalnum((unsigned char)*name) &&
	       !is_machine_id(name);
}

static void check_against_host(struct fields *f, const struct sandbox_options *options)
{
	autofree char *kernel = xasprintf(PATH_KERNELS "/%s", options->kernel);
	cpu_set_t allowed = { 0 };

	if (*options->kernel && !f->failed && access(kernel, F_OK) < 0)
		fields_fail(f, "kernel",
			    "names none that is here; add it with 'sbx kernel import'");
	if (options->pinned_count)
		sched_getaffinity(0, sizeof(allowed), &allowed);
	for (unsigned i = 0; i < options->pinned_count && !f->failed; i++)
		if (!CPU_ISSET(options->pinned_cpus[i], &allowed))
			fields_fail(f, "pinCpus", "has CPU %u, which this host does not offer",
				    options->pinned_cpus[i]);
}

int sandbox_from_json(json_t *body, int64_t account, struct sandbox_row *row, struct error *err)
{
	autojson json_t *object = body ? json_incref(body) : json_object();
	struct fields f = fields_begin(object, err);
	const char *name = fields_string(&f, "name", SANDBOX_NAME_MAX);
	json_t *env = fields_env(&f);

	*row = (struct sandbox_row){ .account = account, .image = "base" };
	fields_choice(&f, "image", (const char *const[]){ "base", NULL });
	row->cpus = fields_number(&f, "cpus", 1, MACHINE_CPUS_MAX, 1);
	row->memory_mib = fields_number(&f, "memoryMib", MEMORY_MIB_MIN, host_memory_mib(),
					MEMORY_MIB_DEFAULT);
	sandbox_options_read(&f, &row->options);
	row->cold =
		fields_bool(&f, "cold", false) || *row->options.kernel || *row->options.boot_args;
	check_against_host(&f, &row->options);
	if (name && !is_valid_name(name))
		fields_fail(&f, "name",
			    "must be letters, digits, '-', '_' and '.', start with a letter or a "
			    "digit, and not look like an id");
	if (fields_finish(&f) < 0)
		return -1;
	snprintf(row->name, sizeof(row->name), "%s", name ?: "");
	row->env = env ? json_deep_copy(env) : json_object(); /* a job will read it */
	return 0;
}

json_t *sandbox_to_json(struct daemon *daemon, const struct sandbox_row *row)
{
	bool starting = row->state == SANDBOX_CREATING || sandbox_is_starting(daemon, row->id);
	char created[CLOCK_TEXT_SIZE];

	clock_format(row->created_ns, created);

	json_t *object = json_pack(
		"{ss ss? ss so ss si sI sb ss so}", "id", row->id, "name",
		*row->name ? row->name : NULL, "state",
		starting ? "starting" : sandbox_state_name(row->state), "stateReason",
		json_from_text(*row->state_reason ? row->state_reason : NULL), "image", row->image,
		"cpus", row->cpus, "memoryMib", (json_int_t)row->memory_mib, "cold", row->cold,
		"createdAt", created, "walls", walls_to_json(row->walls));

	json_object_update_new(object, sandbox_options_to_json(&row->options));
	return object;
}
