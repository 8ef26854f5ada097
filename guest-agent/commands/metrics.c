#include "guest-agent/commands/metrics.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define INTERFACES "/sys/class/net"
#define SECTOR_SIZE 512

uint64_t metrics_column(const char *text, unsigned index)
{
	for (text += strspn(text, " \t"); index--; text += strspn(text, " \t"))
		text += strcspn(text, " \t");
	return strtoull(text, NULL, 10);
}

uint64_t metrics_ticks_to_ms(uint64_t ticks)
{
	return ticks * 1000 / sysconf(_SC_CLK_TCK);
}

/* Empty if it cannot be read, as with a kernel that was built without it. */
static char *read_text(const char *path)
{
	autobuffer struct buffer text = { 0 };

	read_file_at(AT_FDCWD, path, &text, MIB);
	return xstrdup(buffer_text(&text));
}

static void put_cpu(struct buffer *out)
{
	/* Of the first line: user, nice, system, hard and soft interrupts. */
	static const unsigned busy_columns[] = { 1, 2, 3, 6, 7 };
	autofree char *stat = read_text("/proc/stat");
	uint64_t ticks = 0;

	for (size_t i = 0; i < ARRAY_SIZE(busy_columns); i++)
		ticks += metrics_column(stat, busy_columns[i]);
	wire_put_number(out, WIRE_TAG_CPUS, get_nprocs());
	wire_put_number(out, WIRE_TAG_CPU_MS, metrics_ticks_to_ms(ticks));
}

static void put_memory(struct buffer *out)
{
	autofree char *info = read_text("/proc/meminfo");
	uint64_t total = metrics_column(strstr(info, "MemTotal:") ?: "", 1) * KIB;
	uint64_t available = metrics_column(strstr(info, "MemAvailable:") ?: "", 1) * KIB;

	wire_put_number(out, WIRE_TAG_MEMORY_TOTAL_BYTES, total);
	wire_put_number(out, WIRE_TAG_MEMORY_BYTES, total - MIN(available, total));
	wire_put_number(out, WIRE_TAG_CACHE_BYTES,
			metrics_column(strstr(info, "\nCached:") ?: "", 1) * KIB);
}

static void put_disk(struct buffer *out)
{
	autofree char *stat = read_text("/sys/block/vda/stat");
	struct statvfs root = { 0 };

	statvfs("/", &root);
	wire_put_number(out, WIRE_TAG_DISK_TOTAL_BYTES, root.f_blocks * root.f_frsize);
	wire_put_number(out, WIRE_TAG_DISK_BYTES, (root.f_blocks - root.f_bfree) * root.f_frsize);
	wire_put_number(out, WIRE_TAG_READ_BYTES, metrics_column(stat, 2) * SECTOR_SIZE);
	wire_put_number(out, WIRE_TAG_WRITTEN_BYTES, metrics_column(stat, 6) * SECTOR_SIZE);
}

/* Over the interfaces that are devices: loopback and bridges carry nothing in or out. */
static uint64_t network_total(const char *counter)
{
	DIR *interfaces = opendir(INTERFACES);
	uint64_t total = 0;

	for (struct dirent *entry; interfaces && (entry = readdir(interfaces));) {
		autofree char *device = xasprintf(INTERFACES "/%s/device", entry->d_name);
		autofree char *path =
			xasprintf(INTERFACES "/%s/statistics/%s", entry->d_name, counter);
		autofree char *text = access(device, F_OK) == 0 ? read_text(path) : NULL;

		total += metrics_column(text ?: "", 0);
	}
	if (interfaces)
		closedir(interfaces);
	return total;
}

int metrics_report(struct worker *worker, struct error *err)
{
	struct buffer *out = &worker->out;
	size_t frame = wire_begin(out, WIRE_ITEM);

	wire_put_number(out, WIRE_TAG_UPTIME_MS, clock_now_ns() / NS_PER_MS);
	put_cpu(out);
	put_memory(out);
	put_disk(out);
	wire_put_number(out, WIRE_TAG_RECEIVED_BYTES, network_total("rx_bytes"));
	wire_put_number(out, WIRE_TAG_SENT_BYTES, network_total("tx_bytes"));
	worker_end_frame(worker, frame);
	return 0;
}
