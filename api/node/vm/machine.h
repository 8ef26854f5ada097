/*
 * One monitor and its files, driven through its control socket as any control plane would.
 * Everything here blocks, with a time limit, and so belongs in a job. No answer is trusted.
 */
#pragma once

#include "api/node/node.h"
#include "lib/proto/change_map.h"

int machine_create_folder(const struct machine *machine, struct error *err);
int machine_open_folder(const struct machine *machine, struct error *err);

/* Starts a monitor with no guest, and waits until it is in its jail. */
int machine_prepare(struct machine *machine, struct error *err);
/* These two turn its monitor into a preparation, and back. */
void machine_set_aside(struct machine *machine, bool is_started);
void machine_take_prepared(struct machine *machine);

/* Both start a monitor on the disk in the machine's folder. The first waits for the agent,
 * and drops any saved memory unless no guest could be started. */
int machine_boot(struct machine *machine, struct error *err);
int machine_load(struct machine *machine, int saved_folder, bool resume, struct error *err);
/* Finds the monitor, which an earlier daemon may have left in any state. ESRCH if there is none. */
int machine_find(struct machine *machine, struct error *err);

/* Repeating either is harmless. */
int machine_pause(const struct machine *machine, struct error *err);
int machine_resume(const struct machine *machine, struct error *err);
/* After a save or an attempt at one: pauses it, or resumes it and thaws its commands. */
int machine_go_on(const struct machine *machine, bool paused, struct error *err);
int machine_limit_disk(const struct machine *machine, struct error *err);
/* Since the last call; or NULL. The caller frees it. */
struct change_map *machine_take_disk_changes(const struct machine *machine, uint64_t disk_size,
					     struct error *err);
/* Of a running guest, into an empty file, which then serves as the next call's memory. */
int machine_draft_memory(const struct machine *machine, int memory_fd, struct error *err);
/* Of a paused guest, into two empty files. Nothing is synced. */
int machine_write_memory(const struct machine *machine, bool as_layer, int state_fd, int memory_fd,
			 struct error *err);
int machine_write_working_set(const struct machine *machine, int fd, struct error *err);

/* For a monitor whose dialer went with an earlier daemon. */
int machine_renew_dialer(struct machine *machine, struct error *err);

/* Ends the monitor, if there is one, and removes its sockets and links. Gives its wait status. */
int machine_end(struct machine *machine);
/* Adds the end of the console log, which is where a guest or a monitor says what went wrong. */
void machine_explain(const struct machine *machine, struct error *err);

/* On the TAP of a monitor that may be there and cannot be reached. */
void machine_replace_policy(const struct machine *machine);

/* How often its guest has reported free memory; or 0. */
uint64_t machine_count_free_page_reports(const struct machine *machine);
