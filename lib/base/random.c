#include "lib/base/random.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

void random_bytes(void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = TEMP_FAILURE_RETRY(getrandom((char *)data + done, len - done, 0));

		if (n < 0) {
			log_line("getrandom: %m");
			abort();
		}
		done += n;
	}
}

void random_hex(char *text, size_t digits)
{
	random_bytes(text, digits);
	for (size_t i = 0; i < digits; i++)
		text[i] = "0123456789abcdef"[text[i] & 15];
	text[digits] = '\0';
}
