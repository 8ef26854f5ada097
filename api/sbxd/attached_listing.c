#include "api/sbxd/attached_listing.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/net/attached.h"
#include "lib/net/internal_ranges.h"

static int print_public_ranges(const struct attached_watch *watch)
{
	const char *space = "";

	for (unsigned i = 0; i < watch->all.count; i++) {
		if (!cidr_list_covers(&watch->base, &watch->all.all[i])) {
			printf("%s%s", space, cidr_text(&watch->all.all[i]));
			space = " ";
		}
	}
	putchar('\n');
	return fflush(stdout);
}

void attached_listing_run(void)
{
	struct attached_watch watch;
	int changed = attached_watch_open(&watch, internal_ranges()) ?: 1;

	while (changed == 0 || (changed > 0 && print_public_ranges(&watch) == 0)) {
		poll(&(struct pollfd){ .fd = watch.fd, .events = POLLIN }, 1, -1);
		changed = attached_watch_update(&watch);
	}
	perror("sbxd: follow this machine's addresses and routes");
	exit(1);
}
