#include "tools/cli/local/speed_check.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

static void check_cgroup_locking(struct report *report)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	for (struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if (!text_equal(mount->mnt_dir, "/sys/fs/cgroup") ||
		    !text_equal(mount->mnt_type, "cgroup2") || hasmntopt(mount, "favordynmods"))
			continue;
		/* A remount clears the options that it does not repeat. */
		report_add(report, "speed", NOTE,
			   "moving a task into a cgroup waits milliseconds, as 'sbx-vmm --cgroup' "
			   "does, and "
			   "older KVMs do for each VM. From Linux 6.0 on you can trade that for "
			   "slightly "
			   "slower forks on the whole host: mount -o remount,%s,favordynmods "
			   "/sys/fs/cgroup",
			   mount->mnt_opts);
		break;
	}
	if (mounts)
		endmntent(mounts);
}

static void check_nx_huge_pages(struct report *report)
{
	autofree char *setting = read_line_at(AT_FDCWD, "/sys/module/kvm/parameters/nx_huge_pages");
	autofree char *flaw =
		read_line_at(AT_FDCWD, "/sys/devices/system/cpu/vulnerabilities/itlb_multihit");

	bool has_flaw = flaw && !text_equal(flaw, "Not affected");

	if (!setting || (!has_flaw && text_equal(setting, "never")))
		return;
	if (!has_flaw)
		report_add(
			report, "speed", NOTE,
			"KVM starts a thread for each VM against iTLB multihit, a flaw that this "
			"CPU "
			"does not have. From Linux 6.5 on you can stop that, and lose nothing: "
			"echo "
			"'options kvm nx_huge_pages=never' >/etc/modprobe.d/sandboxer.conf, and "
			"reboot");
	else if (text_equal(setting, "Y"))
		report_add(report, "speed", NOTE,
			   "KVM splits guests' huge pages and starts a thread for each VM, because "
			   "this CPU "
			   "has the iTLB multihit flaw. Keep nx_huge_pages on, or a guest could "
			   "halt the host");
	else
		report_add(report, "isolation", PROBLEM,
			   "a guest could halt this host through iTLB multihit; take KVM's option "
			   "nx_huge_pages out of /etc/modprobe.d and the kernel's arguments, and "
			   "reboot");
}

static void check_huge_pages(struct report *report)
{
	autofree char *setting =
		read_line_at(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage/enabled");

	if (setting && strstr(setting, "[never]"))
		report_add(report, "speed", NOTE,
			   "without huge pages, guests fault for each 4 KiB that they touch. They "
			   "would use "
			   "somewhat more memory with: echo madvise "
			   ">/sys/kernel/mm/transparent_hugepage/enabled");
}

void check_speed(struct report *report)
{
	check_cgroup_locking(report);
	check_nx_huge_pages(report);
	check_huge_pages(report);
}
