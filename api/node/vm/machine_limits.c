/* A monitor's rate limits, and its counters. */
#include "api/node/parts.h"
#include "api/node/vm/machine_parts.h"
#include "api/node/vm/volume_drives.h"

/* A bucket holds what comes in during this time, so a burst is short. */
#define REFILL_MS 100
#define NETWORK_REFILL_MS 50
/* Buckets count whole frames, of which TCP's data is 96 to 100%. This puts that at the rate. */
#define HEADERS_PERCENT 2
#define COUNTERS_TIMEOUT_MS 1000

uint64_t machine_rate(const struct machine *machine, enum rate rate)
{
	const struct sandbox_spec *spec = machine->spec;
	const uint64_t own[RATE_KINDS] = { spec->bandwidth_mbit * BYTES_PER_MBIT,
					   spec->disk_bytes_per_second, spec->disk_ops_per_second };
	uint64_t share = machine->share[rate];

	return own[rate] && share ? MIN(own[rate], share) : own[rate] ?: share;
}

static uint64_t sum_of(const json_t *counters, const char *type, const char *name)
{
	uint64_t sum = 0;
	json_t *device;
	size_t i;

	json_array_foreach(json_object_get(counters, "devices"), i, device)
		if (text_equal(text_field(device, "type"), type))
			sum += number_field(device, name);
	return sum;
}

/* Or NULL. */
static json_t *fetch_counters(const char *id)
{
	struct error ignored;

	return machine_ask(id, "GET", "/counters", COUNTERS_TIMEOUT_MS, &ignored);
}

uint64_t machine_count_free_page_reports(const struct machine *machine)
{
	autojson json_t *counters = fetch_counters(machine->id);

	return sum_of(counters, "balloon", "reports");
}

void machine_count_holdups(const char *id, uint64_t holdups[RATE_KINDS])
{
	autojson json_t *counters = fetch_counters(id);

	/* vsock counts no waits, so bulk there is taken for one. */
	holdups[RATE_NETWORK_BYTES] =
		sum_of(counters, "net", "rx_throttled") + sum_of(counters, "net", "tx_throttled") +
		(sum_of(counters, "vsock", "rx_bytes") + sum_of(counters, "vsock", "tx_bytes")) /
			(256 * KIB);
	holdups[RATE_DISK_BYTES] = holdups[RATE_DISK_OPS] = sum_of(counters, "blk", "throttled");
}

static json_t *bucket(uint64_t per_second)
{
	uint64_t refill_ms = per_second % (1000 / REFILL_MS) && per_second < MIB ? 1000 : REFILL_MS;

	return json_pack("{sI sI}", "size", (json_int_t)(per_second * refill_ms / 1000),
			 "refill_time", (json_int_t)refill_ms);
}

/* Each drive has a limiter of its own, so they share the rate evenly. */
static json_t *drive_bucket(const struct machine *machine, enum rate rate)
{
	uint64_t whole = machine_rate(machine, rate);

	return bucket(whole ? MAX(whole / (1 + json_array_size(machine->spec->volumes)), 1) : 0);
}

static int limit_drive(const struct machine *machine, const char *id, struct error *err)
{
	autofree char *route = xasprintf("/drives/%s", id);

	return machine_call(machine, "PATCH", route,
			    json_pack("{ss s{so so}}", "drive_id", id, "rate_limiter", "bandwidth",
				      drive_bucket(machine, RATE_DISK_BYTES), "ops",
				      drive_bucket(machine, RATE_DISK_OPS)),
			    NULL, err);
}

int machine_limit_disk(const struct machine *machine, struct error *err)
{
	for (size_t i = 0; i < json_array_size(machine->spec->volumes); i++) {
		autofree char *id = xasprintf(VOLUME_DRIVE, i);

		if (limit_drive(machine, id, err) < 0)
			return -1;
	}
	return limit_drive(machine, "root", err);
}

json_t *machine_describe_interface(const struct machine *machine)
{
	uint64_t per_second =
		machine_rate(machine, RATE_NETWORK_BYTES) * (100 + HEADERS_PERCENT) / 100;
	json_t *limiter = json_pack("{s{sI si}}", "bandwidth", "size",
				    (json_int_t)((per_second * NETWORK_REFILL_MS + 999) / 1000),
				    "refill_time", NETWORK_REFILL_MS);

	return json_pack("{ss sO so}", "iface_id", MACHINE_INTERFACE, "rx_rate_limiter", limiter,
			 "tx_rate_limiter", limiter);
}

int machine_limit_network(const struct machine *machine, struct error *err)
{
	if (machine->spec->lacks_network_device)
		return 0;
	return machine_call(machine, "PATCH", "/network-interfaces/" MACHINE_INTERFACE,
			    machine_describe_interface(machine), NULL, err);
}

int machine_limit_both(const struct machine *machine, struct error *err)
{
	return machine_limit_network(machine, err) ?: machine_limit_disk(machine, err);
}
