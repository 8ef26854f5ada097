/*
 * Leaves this process bounded memory and CPU time, the system's files to read, and maybe Internet
 * sockets. It can write no file, run no program, and reach no other process or Unix socket.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

int confine_inspection(bool uses_network, struct error *err);
