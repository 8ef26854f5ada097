/* What images expect of a container runtime, beside its mounts. None of it can fail a boot. */
#pragma once

/* Ours, though it is on the image's disk. */
#define CUSTOMS_PROFILE "/etc/profile.d/00-sandboxer.sh"

void customs_provide(void);
