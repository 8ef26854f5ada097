/* What this machine can do. */
#pragma once

#include <stdbool.h>

bool host_is_arm64(void);
/* By the CPU's flags, since some /dev/kvm devices open and still cannot boot Linux. */
bool host_has_virtualization(void);
