/* What Firecracker has and this monitor refuses, each with what to do instead. */
#pragma once

#define NO_CPU_TEMPLATES \
	"there are no CPU templates; to restore on other CPU models, set \"cpu_baseline\""
#define NO_METADATA_SERVICE \
	"there is no metadata service (MMDS); pass data over vsock or on a drive"
#define NO_MEMORY_HOTPLUG "there is no memory hotplug; start with more memory and a balloon"
#define NO_PMEM "there are no pmem devices; use a drive"
#define NO_HINTING "there is no free page hinting; use \"free_page_reporting\""
#define NO_USERFAULTFD "there is no userfaultfd backend; \"File\" reads pages on demand too"
#define NO_JAILER \
	"Firecracker's jailer cannot launch sbx-vmm, which jails itself; start it directly"
#define NO_FOREIGN_SNAPSHOTS \
	"the snapshot format is not Firecracker's; see docs/reference/monitor-snapshots.md"
