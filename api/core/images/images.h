/* What the ways to make an image share. Each answers if it gives false. */
#pragma once

#include "api/core/call.h"

/* Whether the call may make one of this name now, with its "start" and "ready". */
bool image_admit(struct call *call, const char *name);
/* The input's "image". */
bool image_find_named(struct call *call, struct image_row *row);
/* Whether the node takes on more such work. */
bool image_has_room(struct call *call);
/* A new id, and the call's account. */
struct image_row image_new_row(struct call *call, const char *name);
/* For a row whose files are complete: adds the call's settings, stores it, and answers. */
void image_keep(struct call *call, struct image_row *row);
