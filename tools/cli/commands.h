/* Each gives the exit status, or -1 with an error for main to print. */
#pragma once

#include "tools/cli/args.h"

typedef int command_function(struct args *args, struct error *err);

command_function command_up, command_down, command_doctor;
command_function command_run, command_exec;
command_function command_new, command_ls, command_rm;
command_function command_info, command_logs, command_kernel;
