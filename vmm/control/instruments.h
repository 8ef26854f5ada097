/* Settings for those who watch a VM. They belong to one monitor, and are in no snapshot. */
#pragma once

#include "vmm/control/monitor.h"
#include "vmm/control/server.h"

/*
 * Finishes f, and replaces *fd with the descriptor of that name if one came. Writes to it append,
 * and never wait.
 */
int take_output(struct fields *f, const char *path_field, struct descriptors *fds, const char *name,
		int *fd);

int instruments_put_serial(struct monitor *monitor, struct control_request *request,
			   struct error *err);
int instruments_put_trace(struct monitor *monitor, struct control_request *request,
			  struct error *err);
int instruments_put_affinity(struct monitor *monitor, struct control_request *request,
			     struct error *err);
