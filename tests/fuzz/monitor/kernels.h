/* The smallest kernel images that load. */
#pragma once

#include "lib/base/buffer.h"

#define KERNEL_RAM_MIB 2

struct buffer kernel_make_elf(void);
struct buffer kernel_make_bzimage(void);
