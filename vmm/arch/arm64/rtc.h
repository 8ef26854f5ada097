/* A PL031 real-time clock that follows the host's. It has no interrupt, and so no alarm. */
#pragma once

#include "vmm/vm/vm.h"

bool rtc_access(struct vm *vm, const struct access *access);
