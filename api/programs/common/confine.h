/*
 * Leaves this process the system's files to read, and maybe Internet sockets. It can write no file,
 * run no program, and reach no other process or Unix socket.
 */
#pragma once

#include "lib/base/error.h"

enum confinement {
	/* These two have bounded memory and CPU time. */
	CONFINE_OFFLINE,
	CONFINE_CLIENT,
	/* It lasts, accepts on listeners that it has, and follows changes to resolv.conf. */
	CONFINE_SERVER,
};

int confine_program(enum confinement kind, struct error *err);
