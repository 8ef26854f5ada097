#pragma once

#include "vmm/vm/vm.h"

/* Its descriptors stay open for good. Any socket passes for a TAP. */
struct vm_host pretend_host(void);
