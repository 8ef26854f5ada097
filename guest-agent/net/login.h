/*
 * What an SSH session gets of the sandbox's variables and folder. sshd sets the variables that its
 * configuration can hold. The rest is in a script that a login shell reads, and that only a process
 * which has the script's name can find.
 */
#pragma once

#include "guest-agent/base/own_folder.h"
#include "lib/proto/wire.h"

#define LOGIN_VARIABLE "SANDBOXER_LOGIN"
#define LOGIN_CONFIG AGENT_FOLDER "/sshd_config"

/* Writes LOGIN_CONFIG and the script, unless they are there. -1 with errno. */
int login_prepare(const struct wire_frame *defaults);
/* For when the variables may have changed. */
void login_forget(void);
