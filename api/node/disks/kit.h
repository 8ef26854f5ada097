#pragma once

#include "api/model/host.h"
#include "lib/base/error.h"

/* The storage's copies of what sandboxes boot from. */
/* Links the drive of modules into a folder: a saved guest needs that very file for good. */
int kit_link_modules(const struct kit *kit, int folder, struct error *err);
/* Removes the copies of other kits' files. */
void kit_remove_outdated(const struct kit *kit);
