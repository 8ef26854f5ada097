/* What the host is told about commands. */
#pragma once

#include "guest-agent/commands/command.h"

/* The fields that say how a finished command ended. */
void command_report_exit(const struct command *command, struct buffer *out);
/* An ITEM frame for one; or for each that is still known, oldest first. */
void command_report(const struct command *command, struct buffer *out);
void commands_report(const struct commands *commands, struct buffer *out);
