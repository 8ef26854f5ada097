#pragma once

/* Where the agent keeps its files in the guest. */
#define AGENT_FOLDER "/run/sandboxer"
