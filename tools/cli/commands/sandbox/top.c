/* sbx top. The API gives counters, so shares of the CPU come from two samples. */
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/io/table.h"

#define SAMPLE_GAP_US 500000

struct row {
	const json_t *process;
	double cpu_percent;
};

/* The metrics, with the processes added. */
static json_t *take_sample(const struct client *client, const char *id, struct error *err)
{
	autofree char *metrics_path = client_sandbox_path(id, "/metrics", err);
	autofree char *processes_path = client_sandbox_path(id, "/processes", err);
	autojson json_t *metrics = NULL, *processes = NULL;

	if (!metrics_path || !(metrics = client_ask(client, "GET", metrics_path, NULL, err)) ||
	    !(processes = client_ask(client, "GET", processes_path, NULL, err)))
		return NULL;
	json_object_update(metrics, processes);
	return json_incref(metrics);
}

static long long metric(const json_t *sample, const char *group, const char *name)
{
	return number_field(json_object_get(sample, group), name);
}

/* Of one CPU. */
static double cpu_percent(long long busy_ms, const json_t *before, const json_t *now)
{
	long long elapsed_ms = number_field(now, "uptimeMs") - number_field(before, "uptimeMs");

	return 100.0 * MAX(busy_ms, 0) / MAX(elapsed_ms, 1);
}

static void print_size(const json_t *sample, const char *group, const char *name, const char *after)
{
	char size[SIZE_TEXT_SIZE];

	printf("%s %s", table_size(size, metric(sample, group, name)), after);
}

static void print_summary(const json_t *before, const json_t *now)
{
	long long cpus = MAX(metric(now, "cpu", "count"), 1);
	long long busy_ms = metric(now, "cpu", "busyMs") - metric(before, "cpu", "busyMs");

	printf("CPU      %.0f%% of %lld vCPU%s\nMemory   ",
	       MIN(cpu_percent(busy_ms, before, now) / cpus, 100), cpus, cpus > 1 ? "s" : "");
	print_size(now, "memory", "usedBytes", "of ");
	print_size(now, "memory", "totalBytes", "used\nDisk     ");
	print_size(now, "disk", "usedBytes", "of ");
	print_size(now, "disk", "totalBytes", "used, ");
	print_size(now, "disk", "readBytes", "read, ");
	print_size(now, "disk", "writtenBytes", "written\nNetwork  ");
	print_size(now, "network", "receivedBytes", "received, ");
	print_size(now, "network", "sentBytes", "sent\n\n");
}

static long long earlier_cpu_ms(const json_t *before, long long pid)
{
	const json_t *processes = json_object_get(before, "processes");
	json_t *process;
	size_t i;

	json_array_foreach(processes, i, process)
		if (number_field(process, "pid") == pid)
			return number_field(process, "cpuMs");
	return 0;
}

static int busiest_first(const void *a, const void *b)
{
	const struct row *first = a, *second = b;

	if (first->cpu_percent != second->cpu_percent)
		return first->cpu_percent > second->cpu_percent ? -1 : 1;
	return number_field(first->process, "pid") < number_field(second->process, "pid") ? -1 : 1;
}

static void print_row(const struct row *row)
{
	const json_t *process = row->process, *argv = json_object_get(process, "argv");
	autofree char *uid = xasprintf("%lld", number_field(process, "uid"));
	autofree char *user =
		xasprintf("%-10.10s", json_string_value(json_object_get(process, "user")) ?: uid);
	long long seconds = number_field(process, "cpuMs") / 1000;
	char size[SIZE_TEXT_SIZE];

	printf("%7lld  ", number_field(process, "pid"));
	table_print_text(user);
	printf("  %-8s  %5.1f  %9s  %4lld:%02lld  ", text_field(process, "state"), row->cpu_percent,
	       table_size(size, number_field(process, "memoryBytes")), seconds / 60, seconds % 60);
	if (json_array_size(argv))
		table_print_arguments(argv);
	else
		table_print_text(text_field(process, "name"));
	putchar('\n');
}

static void print_processes(const json_t *before, const json_t *now)
{
	const json_t *processes = json_object_get(now, "processes");
	size_t count = json_array_size(processes), i;
	autofree struct row *rows = xcalloc(count + 1, sizeof(*rows));
	json_t *process;

	json_array_foreach(processes, i, process) {
		long long busy_ms = number_field(process, "cpuMs") -
				    earlier_cpu_ms(before, number_field(process, "pid"));

		rows[i] = (struct row){ process, cpu_percent(busy_ms, before, now) };
	}
	qsort(rows, count, sizeof(*rows), busiest_first);
	printf("%7s  %-10s  %-8s  %5s  %9s  %7s  %s\n", "PID", "USER", "STATE", "CPU%", "MEMORY",
	       "TIME", "COMMAND");
	for (i = 0; i < count; i++)
		print_row(&rows[i]);
	if (json_is_true(json_object_get(now, "truncated")))
		puts("(There are more processes than one answer holds.)");
}

int command_top(struct args *args, struct error *err)
{
	autojson json_t *before = NULL, *now = NULL;
	struct client client;

	if (client_connect(&client, err) < 0 ||
	    !(before = take_sample(&client, args->operands[0], err)))
		return -1;
	if (args->json) {
		print_json(before);
		return 0;
	}
	usleep(SAMPLE_GAP_US);
	if (!(now = take_sample(&client, args->operands[0], err)))
		return -1;
	print_summary(before, now);
	print_processes(before, now);
	return 0;
}
