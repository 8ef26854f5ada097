/*
 * Between the daemon and sbx-egress. Its standard input is a JSON object with the node's settings,
 * descriptor 3 a socket for these messages, and 4 and 5 the listeners for IPv4 and IPv6.
 *
 * The daemon waits for no answer. sbx-egress reads all that has been sent before it judges
 * anything, so what the daemon has sent is in force.
 */
#pragma once

#include "api/model/helper_protocol.h"
#include "lib/net/cidr.h"

#define EGRESS_CONTROL_FD 3
#define EGRESS_LISTENER_FD 4
#define EGRESS_LISTENERS 2
#define EGRESS_TEXT_MAX (32 * KIB)

enum egress_kind {
	/*
	 * To sbx-egress, with a file of JSON: a policy's three fields, the "services" that it gets,
	 * the "resolved" addresses that are open, its "secrets", "trusts" and "monitoring".
	 */
	EGRESS_SANDBOX = 1,
	/* To sbx-egress: no sandbox has these addresses any more. */
	EGRESS_GONE,
	/* To the daemon, which answers with one of those two. */
	EGRESS_WHO_HAS,
	/* To the daemon, and followed by lines for the sandbox's network log. */
	EGRESS_RECORDS,
};

struct egress_message {
	uint32_t kind;
	char id[MACHINE_ID_DIGITS];
	struct cidr addresses[2]; /* the second may be none */
};
