#include "tools/cli/local/host.h"

#include <sys/utsname.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/home/cpu_info.h"

bool host_is_arm64(void)
{
	struct utsname host;

	return uname(&host) == 0 && text_equal(host.machine, "aarch64");
}

bool host_has_virtualization(void)
{
	/* No flag says so there. KVM is built in, and appears only where Linux was given EL2. */
	if (host_is_arm64())
		return access("/sys/class/misc/kvm", F_OK) == 0;

	autofree char *flags = cpu_info("flags");
	autofree char *padded = xasprintf(" %s ", flags);

	return strstr(padded, " vmx ") || strstr(padded, " svm ");
}
