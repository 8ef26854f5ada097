/* The socket to the daemon; see api/model/egress_protocol.h. The program ends with it. */
#pragma once

#include "api/programs/egress/rules/rules.h"
#include "lib/base/buffer.h"

void control_start(int fd, struct node_rules *node);
/* Applies all that the daemon has sent. It may cut connections, but frees none. */
void control_catch_up(void);

void control_ask_who_has(const struct cidr *address);
void control_send_records(const char *id, const struct buffer *lines);
