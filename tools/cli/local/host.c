#include "tools/cli/local/host.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

char *host_cpu_info(const char *name)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	autofree char *line = NULL;
	char *value = NULL;

	for (size_t size = 0; file && !value && getline(&line, &size, file) > 0;) {
		const char *rest = text_after(line, name);

		if (rest && (rest = text_after(rest + strspn(rest, " \t"), ": ")))
			value = xstrndup(rest, strcspn(rest, "\n"));
	}
	if (file)
		fclose(file);
	return value ?: xstrdup("");
}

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

	autofree char *flags = host_cpu_info("flags");
	autofree char *padded = xasprintf(" %s ", flags);

	return strstr(padded, " vmx ") || strstr(padded, " svm ");
}
