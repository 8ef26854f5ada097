/* Each gives the exit status, or -1 with an error for main to print. */
#pragma once

#include "tools/cli/local/connect.h"
#include "tools/cli/options/args.h"

#define EXIT_USAGE 2
/* For the commands that follow one in a sandbox, every other status may be that one's. */
#define EXIT_OWN_FAILURE 125

typedef int command_function(struct args *args, struct error *err);

command_function command_up, command_down, command_doctor;
command_function command_login, command_logout, command_remote;
command_function command_run, command_exec, command_shell, command_attach;
command_function command_commands, command_kill, command_cp, command_files, command_top;
command_function command_new, command_fork, command_ls, command_ps, command_rm;
command_function command_pause, command_stop, command_resume, command_extend;
command_function command_snapshot, command_image, command_volume, command_prune, command_df;
command_function command_sync, command_forward;
command_function command_net, command_host, command_unhost, command_ssh;
command_function command_info, command_logs, command_kernel, command_node;
command_function command_env, command_key, command_webhook, command_account, command_retention;
command_function command_dashboard, command_desktop;
command_function command_mcp, command_execute, command_inspect, command_code, command_e2b;
command_function command_audit, command_usage, command_metrics;

/* Posts to a route under the sandbox, or deletes that for "". Gives the answer. */
json_t *change_sandbox(const struct client *client, const char *id, const char *route, json_t *body,
		       struct error *err);
/* Makes the one that the options describe, and gives it or NULL. */
json_t *create_sandbox(const struct client *client, struct args *args, struct error *err);
/* Whether it is stopped or crashed. */
bool sandbox_has_ended(const json_t *sandbox);
/* Those that have the labels of the options, or NULL. */
json_t *list_sandboxes(const struct client *client, const struct args *args, struct error *err);
/*
 * For a failed creation. If it failed for want of the options' image, this pulls or builds that and
 * gives 0, so that it can be tried again.
 */
int obtain_missing_image(const struct client *client, const struct args *args, struct error *err);
