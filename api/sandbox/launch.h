/* The ways in which a sandbox gets a running guest, or is put away. They block: run them in jobs.
 */
#pragma once

#include "api/sandbox/machine.h"
#include "api/store/sandbox_rows.h"

/* For a new sandbox. After a failure it has no monitor and no files. */
int launch_from_template(struct machine *machine, const struct sandbox_row *row,
			 const char *template, struct error *err);
int launch_cold(struct machine *machine, const struct sandbox_row *row, struct error *err);

/*
 * For one that an earlier daemon left: adopts its monitor, or restores its saved memory, or boots
 * from its disk. It says so in *lost_memory if it came to the last.
 */
int launch_again(struct machine *machine, const struct sandbox_row *row, bool *lost_memory,
		 struct error *err);
/* Saves the guest for launch_again. Its monitor is gone afterwards, even if that failed. */
int launch_suspend(struct machine *machine, struct error *err);
/* Ends the monitor and removes the files. */
void launch_destroy(struct machine *machine);
