/* The commands that a start message brings about. */
#pragma once

#include "guest-agent/commands/command.h"

/* Starts each of its services, unless that has happened since the boot. */
int services_start(struct commands *commands, const struct wire_frame *start,
		   const struct wire_frame *defaults, struct error *err);
/* For a copy of a guest in which commands have run: runs the image's hook, if it has one. */
int services_tell_of_copy(struct commands *commands, const struct wire_frame *defaults,
			  struct error *err);
