/* Each gives the exit status, or -1 with an error for main to print. */
#pragma once

#include "tools/cli/args.h"

#define EXIT_USAGE 2
/* For the commands that follow one in a sandbox, every other status may be that one's. */
#define EXIT_OWN_FAILURE 125

typedef int command_function(struct args *args, struct error *err);

command_function command_up, command_down, command_doctor;
command_function command_run, command_exec, command_shell, command_attach;
command_function command_commands, command_kill, command_cp, command_files, command_top;
command_function command_new, command_ls, command_rm;
command_function command_info, command_logs, command_kernel;
