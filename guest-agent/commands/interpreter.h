/* The way to the code interpreter, a program of the image that listens on an abstract socket. */
#pragma once

#include "guest-agent/base/worker.h"
#include "guest-agent/commands/command.h"

/* How the ids of its commands begin. */
#define INTERPRETER_ID "interpreter-"

/* Starts it, unless it listens already. */
void interpreter_ensure(struct commands *commands, const struct wire_frame *defaults);
/* Sends it the sandbox's variables and the request's data, and answers all that it says. */
worker_task interpreter_relay;
