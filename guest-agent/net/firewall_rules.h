/* The guest's nftables table, by netlink, since an image may have no nft. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Both give -1 with errno. The first replaces the table in one step. */
int firewall_rules_install(const uint16_t *open_ports, size_t count);
int firewall_rules_remove(void);
