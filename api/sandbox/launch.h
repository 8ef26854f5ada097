/* The ways in which a sandbox gets a running guest, or is put away. They block: run them in jobs.
 */
#pragma once

#include "api/sandbox/machine.h"
#include "api/store/sandbox_rows.h"

/* For a new sandbox. After a failure it has no monitor and no files. */
int launch_from_template(struct machine *machine, const struct sandbox_row *row,
			 const char *template, struct error *err);
int launch_cold(struct machine *machine, const struct sandbox_row *row, struct error *err);

enum relaunch {
	RELAUNCH_ADOPTED,
	RELAUNCH_RESTORED,
	RELAUNCH_BOOTED
};

/* For one that an earlier daemon left. It takes the first of the three ways that works. */
int launch_again(struct machine *machine, const struct sandbox_row *row, enum relaunch *how,
		 struct error *err);
/* Saves the guest for launch_again. Its monitor is gone afterwards, even if that failed. */
int launch_suspend(struct machine *machine, struct error *err);
/* Ends the monitor and removes the files. */
void launch_destroy(struct machine *machine);
