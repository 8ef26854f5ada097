/*
 * The guest's own firewall, for a sandbox with a public IPv6 address: closed but for SSH and the
 * ports that root has opened. Root may lift it, so it protects the sandbox and never the host.
 */
#pragma once

#include "guest-agent/base/own_folder.h"
#include "lib/base/error.h"

/* The agent itself, which under this name runs firewall_main. */
#define FIREWALL_COMMAND AGENT_FOLDER "/firewall"

int firewall_raise(struct error *err);
int firewall_main(int argc, char **argv);
