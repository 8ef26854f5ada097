/*
 * The front process, for clients that name paths. It owns the control socket, opens what a request
 * names, and passes the request on to the VM process with the descriptors attached. It runs no
 * guest code, and takes no path from the VM process. With --api-fd it is only the parent that a
 * PID namespace needs.
 */
#pragma once

#include "vmm/config/options.h"

/* Gives the exit status, which is the VM process's. */
int front_run(const struct options *options);
