#include <fcntl.h>
#include <sys/utsname.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/home/cpu_info.h"
#include "lib/home/home.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/local/host.h"
#include "tools/cli/local/kernel_check.h"
#include "tools/cli/local/local_daemon.h"
#include "tools/cli/local/network_check.h"
#include "tools/cli/local/report.h"
#include "tools/cli/local/speed_check.h"

static char *describe_cpu(void)
{
	if (!host_is_arm64())
		return cpu_info("model name");

	autofree char *implementer = cpu_info("CPU implementer");
	autofree char *part = cpu_info("CPU part");

	return xasprintf("implementer %s, part %s", implementer, part);
}

static void describe_machine(struct report *report)
{
	autofree char *cpu = describe_cpu();
	struct utsname host;

	uname(&host);
	report_add(report, "sandboxer", FINE, SANDBOXER_VERSION);
	report_add(report, "host", FINE, "Linux %s %s", host.release, host.machine);
	report_add(report, "cpu", FINE, "%s, %ld threads, %llu MiB of memory", cpu,
		   sysconf(_SC_NPROCESSORS_ONLN),
		   (unsigned long long)(sysconf(_SC_PHYS_PAGES) * getpagesize() / MIB));
}

static void check_native(struct report *report)
{
	const char *remedy =
		host_is_arm64()
			? "in a container, pass that device in"
			: "load kvm_intel or kvm_amd, turn virtualization on in the firmware";
	autoclose int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);

	/* The daemon opens it as root. */
	if (kvm >= 0 || (errno == EACCES && geteuid() != 0))
		report_add(report, "kvm", FINE,
			   "the CPU has virtualization, and /dev/kvm is there");
	else
		report_add(report, "kvm", PROBLEM, "/dev/kvm: %m; %s, or use 'sbx up --emulate'",
			   remedy);
	check_kernel(report);
	check_speed(report);
}

static bool is_installed(const char *program)
{
	autofree char *folders = xasprintf("%s:/usr/sbin:/sbin:/usr/lib/qemu:/usr/libexec",
					   getenv("PATH") ?: "/usr/bin");

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		autofree char *path = xasprintf("%s/%s", folder, program);

		if (access(path, X_OK) == 0)
			return true;
	}
	return false;
}

static void check_emulated(struct report *report)
{
	const char *qemu = host_is_arm64() ? "qemu-system-aarch64" : "qemu-system-x86_64";
	const char *const programs[] = { qemu, "virtiofsd", "mkfs.xfs" };

	report_add(report, "kvm", NOTE, "%s, so the daemon runs in an emulated host, which is slow",
		   host_has_virtualization() ? "this state folder was made with --emulate"
					     : "the CPU has no virtualization");
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		if (!is_installed(programs[i])) {
			report_add(report, "emulation", PROBLEM,
				   "%s is missing; install it, or run tools/install-deps run",
				   programs[i]);
			return;
		}
	}
	report_add(report, "emulation", FINE, "QEMU and virtiofsd are installed");
}

static void check_kit(struct report *report)
{
	static const char *const files[] = { "sbxd",
					     "sbx-vmm",
					     "../kit/vmlinuz",
					     "../kit/initramfs",
					     "../kit/base.ext4",
					     "../kit/id",
					     "sbx-image",
					     "sbx-net",
					     "../kit/modules.ext4" };
	autofree char *version_path = path_beside_program("../kit/kernel-version");
	autofree char *version = read_line_at(AT_FDCWD, version_path);

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		autofree char *path = path_beside_program(files[i]);

		if (access(path, F_OK) < 0) {
			report_add(report, "guest files", PROBLEM,
				   "%s: %m; run make, or install again", path);
			return;
		}
	}
	report_add(report, "guest files", FINE, "Linux %s", version ?: "of unknown version");
}

static void check_daemon(struct report *report, const char *home)
{
	struct call call = { "GET", "/v1/status", .timeout_seconds = 60 };
	struct client client;
	struct error err;

	if ((client_goes_elsewhere() ? client_connect(&client, &err)
				     : client_for_home(&client, home, &err)) < 0 ||
	    client_call(&client, &call, &err) < 0) {
		report_add(report, "daemon", err.code == ESRCH ? NOTE : PROBLEM, "%s", err.text);
		return;
	}

	autojson json_t *status = call.answer;
	bool reflinks = text_equal(text_field(status, "storage"), "reflink");

	report_add(report, "daemon", FINE, "%s, %s, with the CPU baseline \"%s\"",
		   text_field(status, "version"),
		   json_is_true(json_object_get(status, "emulated")) ? "emulated" : "native",
		   text_or_null(text_field(status, "cpuBaseline")) ?: "host");
	report_add(
		report, "storage", reflinks ? FINE : NOTE, "%s",
		reflinks ? "disks are reflinks"
			 : "disks are copied, which is slow; put the state folder on XFS or Btrfs");
	check_network(report, &client);
}

int command_doctor(struct args *args, struct error *err)
{
	struct report report = { .checks = args->json ? json_array() : NULL };
	autofree char *home = home_path(err);

	if (!home)
		return -1;

	bool emulated = local_daemon_needs_emulation(home);

	describe_machine(&report);
	(emulated ? check_emulated : check_native)(&report);
	check_user_namespaces(&report);
	check_kit(&report);
	if (args->self_test)
		self_test(&report);
	check_daemon(&report, home);
	if (args->json) {
		autojson json_t *result =
			json_pack("{sb so}", "ok", !report.has_problem, "checks", report.checks);

		print_json(result);
	}
	return report.has_problem;
}
