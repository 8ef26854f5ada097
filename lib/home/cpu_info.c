#include "lib/home/cpu_info.h"

#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

char *cpu_info(const char *name)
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
