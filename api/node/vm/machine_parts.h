/* What machine.c shares with machine_boot.c and machine_limits.c. */
#pragma once

#include "api/node/vm/machine.h"
#include "lib/proto/control.h"

#define MACHINE_INTERFACE "eth0"

/* Takes body over. fds may be NULL, and stays the caller's. */
int machine_call(const struct machine *machine, const char *method, const char *route, json_t *body,
		 const struct descriptors *fds, struct error *err);
/* For a request with no body. Gives the answer, or NULL. */
json_t *machine_ask(const char *id, const char *method, const char *route, uint64_t timeout_ms,
		    struct error *err);

int machine_open_file(const struct machine *machine, const char *name, int mode, struct error *err);
/* Its policy is in force by then. */
int machine_open_tap(struct machine *machine, struct error *err);
int machine_add_vsock(struct machine *machine, struct descriptors *fds, struct error *err);
/* Gives it a monitor with no guest. */
int machine_spawn(struct machine *machine, struct error *err);
/* With its limits. */
json_t *machine_describe_interface(const struct machine *machine);
