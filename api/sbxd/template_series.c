/*
 * A template's kernel chose its defences by the CPU that it booted on. New microcode or a new host
 * kernel can offer it more, which only a new boot takes up.
 */
#include "api/sbxd/template_series.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/home/cpu_info.h"

void template_series_choose(struct host *host, const struct settings *settings)
{
	/* Of x86-64, and then of arm64. */
	static const char *const facts[] = { "vendor_id", "cpu family",	     "model",
					     "stepping",  "microcode",	     "flags",
					     "bugs",	  "CPU implementer", "CPU variant",
					     "CPU part",  "CPU revision",    "Features" };
	autobuffer struct buffer text = { 0 };
	uint8_t digest[SHA256_DIGEST_LENGTH];
	struct utsname kernel;

	uname(&kernel);
	buffer_printf(&text, "%s\n%s\n%s\n", host->kit.id, kernel.release,
		      cpu_baseline_names[settings->cpu_baseline]);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		autofree char *value = cpu_info(facts[i]);

		buffer_printf(&text, "%s\n", value);
	}
	SHA256((const uint8_t *)text.data, text.len, digest);
	for (size_t i = 0; i < sizeof(host->template_series) / 2; i++)
		snprintf(host->template_series + 2 * i, 3, "%02x", digest[i]);
}
