/* The ways in which a sandbox gets a running guest, or is put away. Run them in jobs. */
#pragma once

#include "api/sandbox/capture.h"
#include "api/store/sandbox_rows.h"

struct launch_outcome {
	bool adopted;
	char note[512]; /* for its state's reason, if all was not well */
};

/* Makes the machine's folder, with a disk that holds its image. */
int launch_prepare_disk(const struct machine *machine, struct error *err);

/* For a new sandbox. After a failure it has no monitor and no files. */
int launch_bare_monitor(struct machine *machine, struct error *err);
int launch_from_pool(struct machine *machine, const struct sandbox_row *row, struct error *err);
int launch_cold(struct machine *machine, const struct sandbox_row *row, struct error *err);
int launch_from_template(struct machine *machine, const struct sandbox_row *row, const char *name,
			 struct error *err);
/* The same, from a template's folder. */
int launch_copy_of(struct machine *machine, const struct sandbox_row *row, int source,
		   struct error *err);
int launch_from_snapshot(struct machine *machine, const struct sandbox_row *row, const char *id,
			 struct launch_outcome *outcome, struct error *err);

/*
 * For one that has a folder. It takes up its monitor, or else restores its memory, or else boots
 * its disk. A host that cannot run it costs it neither its saved memory nor a live guest. One that
 * stays paused is only ever taken up.
 */
int launch_again(struct machine *machine, const struct sandbox_row *row, bool stays_paused,
		 struct launch_outcome *outcome, struct error *err);

/* For a paused one with no monitor: restores its memory or else boots its disk, and stays paused.
 */
int launch_paused_again(struct machine *machine, const struct sandbox_row *row,
			struct launch_outcome *outcome, struct error *err);

int launch_pause(const struct machine *machine, struct error *err);
/*
 * It fails rather than lose writes that the guest cannot sync. After a failure the guest is as it
 * was, with its monitor.
 */
int launch_stop(struct machine *machine, bool is_paused, bool keeps_memory,
		struct launch_outcome *outcome, struct error *err);
/* If it cannot be saved it is stopped with only its disk, and the outcome says so. */
void launch_stop_anyway(struct machine *machine, bool keeps_memory, struct launch_outcome *outcome);
/* Ends the monitor, if there is one, and leaves the snapshot's disk and memory to launch from. */
int launch_roll_back(struct machine *machine, const char *snapshot_id, struct error *err);
/* Saves a guest with or without a monitor into a new folder among the snapshots. */
int launch_snapshot(const struct machine *machine, bool is_paused, enum capture_kind kind,
		    const char *id, bool *has_memory, struct error *err);
/*
 * Gives it the environment and the switches of this row. Where saved memory has a secret that it
 * has lost, that goes; if its guest was running on that, it boots again from its disk.
 */
int launch_renew(struct machine *machine, const struct sandbox_row *row, bool has_lost_secret,
		 struct launch_outcome *outcome, struct error *err);
/* Ends the monitor and removes the files. */
void launch_destroy(struct machine *machine);

/* Whether trying again later could help. */
bool launch_hit_shortage(const struct error *failure);
