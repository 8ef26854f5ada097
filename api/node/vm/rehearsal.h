#pragma once

#include "api/node/node.h"

/*
 * Starts a copy of the guest that is saved in the folder, runs a command in it, and adds the pages
 * that it touched to the folder. The copy has no network and is thrown away. The machine must have
 * neither a monitor nor a folder. A failure only leaves later starts slower. For a job.
 */
void rehearse_start(struct machine *machine, int folder);
