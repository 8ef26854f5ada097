/* From the kit's initramfs to the image's root, with what a container runtime would supply. */
#pragma once

#include "lib/base/error.h"

int boot_enter_root(struct error *err);
