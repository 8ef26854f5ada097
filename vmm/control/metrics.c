#include "vmm/control/metrics.h"

#include <sys/timerfd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "vmm/control/instruments.h"
#include "vmm/vm/vm_devices.h"

#define PERIOD_S 60

/* Each counter is a pair of names: ours, then Firecracker's. */
static const struct group {
	const char *type, *name, *counters[18];
} groups[] = {
	/* clang-format off */
	{ "blk", "block", {
		"reads", "read_count", "read_bytes", "read_bytes", "writes", "write_count",
		"write_bytes", "write_bytes", "flushes", "flush_count", "errors", "execute_fails",
		"throttled", "rate_limiter_throttled_events" } },
	{ "net", "net", {
		"rx_packets", "rx_packets_count", "rx_bytes", "rx_bytes_count",
		"rx_dropped", "rx_fails", "rx_throttled", "rx_rate_limiter_throttled",
		"tx_packets", "tx_packets_count", "tx_bytes", "tx_bytes_count",
		"tx_dropped", "tx_fails", "tx_throttled", "tx_rate_limiter_throttled" } },
	{ "vsock", "vsock", {
		"rx_packets", "rx_packets_count", "rx_bytes", "rx_bytes_count",
		"tx_packets", "tx_packets_count", "tx_bytes", "tx_bytes_count",
		"opened", "conns_added", "closed", "conns_removed" } },
	{ "rng", "entropy", {
		"requests", "entropy_event_count", "bytes", "entropy_bytes",
		"throttled", "entropy_rate_limiter_throttled" } },
	{ "balloon", "balloon", {
		"inflations", "inflate_count", "deflations", "deflate_count",
		"reports", "free_page_report_count" } },
	{ "serial", "uart", {
		"output_bytes", "write_count", "input_bytes", "read_count",
		"dropped_bytes", "missed_write_count" } },
	/* clang-format on */
};

static json_int_t number(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

static void add_changes(json_t *line, const char *key, const struct group *group, json_t *now,
			json_t *before)
{
	if (!json_object_get(line, key))
		json_object_set_new(line, key, json_object());

	json_t *sums = json_object_get(line, key);

	for (const char *const *pair = group->counters; *pair; pair += 2)
		json_object_set_new(sums, pair[1],
				    json_integer(number(sums, pair[1]) + number(now, pair[0]) -
						 number(before, pair[0])));
}

static void add_group(json_t *line, const struct group *group, json_t *now, json_t *before)
{
	json_t *device;
	size_t i;

	add_changes(line, group->name, group, json_object_get(now, group->type),
		    json_object_get(before, group->type));
	json_array_foreach(json_object_get(now, "devices"), i, device) {
		json_t *earlier = json_array_get(json_object_get(before, "devices"), i);
		const char *id = json_string_value(json_object_get(device, "id"));
		autofree char *key = id ? xasprintf("%s_%s", group->name, id) : NULL;

		if (!text_equal(json_string_value(json_object_get(device, "type")), group->type))
			continue;
		add_changes(line, group->name, group, device, earlier);
		if (key)
			add_changes(line, key, group, device, earlier);
	}
}

int metrics_flush(struct monitor *monitor, struct error *err)
{
	struct metrics *metrics = &monitor->metrics;

	if (!metrics->labels || !monitor->vm)
		return error_set(err, 0, "FlushMetrics needs PUT /metrics, and then a started VM");

	autojson json_t *now = vm_devices_counters(monitor->vm);
	autojson json_t *line = json_copy(metrics->labels);

	json_object_set_new(line, "utc_timestamp_ms", json_integer(clock_wall_ns() / NS_PER_MS));
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		add_group(line, &groups[i], now, metrics->written);

	autofree char *json = json_dumps(line, JSON_COMPACT);
	autofree char *text = xasprintf("%s%s\n", metrics->is_mid_line ? "\n" : "", json);
	ssize_t sent = write(monitor->host.metrics_fd, text, strlen(text));

	if (sent > 0)
		metrics->is_mid_line = text[sent - 1] != '\n';
	/* What could not be written goes into the next line. */
	if (sent != (ssize_t)strlen(text))
		return error_set(err, sent < 0 ? errno : EAGAIN, "write the metrics");
	json_decref(metrics->written);
	metrics->written = json_incref(now);
	return 0;
}

int metrics_put(struct monitor *monitor, struct control_request *request, struct error *err)
{
	const struct itimerspec period = { { .tv_sec = PERIOD_S }, { .tv_sec = PERIOD_S } };
	struct fields f = fields_begin(request->body, err);
	struct metrics *metrics = &monitor->metrics;
	const char *id = fields_bool(&f, "emit_id", false) ? monitor->options->id : NULL;
	json_t *properties = fields_object(&f, "properties");

	if (descriptors_find(request->fds, "metrics") < 0)
		fields_require(&f, "metrics_path");
	if (metrics->timer_fd < 0 &&
	    (metrics->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0)
		return error_set(err, errno, "create a timer");
	if (take_output(&f, "metrics_path", request->fds, "metrics", &monitor->host.metrics_fd) < 0)
		return -1;
	timerfd_settime(metrics->timer_fd, 0, &period, NULL);
	json_decref(metrics->labels);
	metrics->labels = json_pack("{ss* sO*}", "id", id, "properties", properties);
	return 0;
}
