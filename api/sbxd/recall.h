/* A daemon that is started by hand keeps to the state folder's restrictions, and adds its own. */
#pragma once

#include "api/sbxd/options.h"

/* Puts them among the flags. If the node's record changes, options->record is the one to store. */
int recall_restrictions(struct options *options, const char *home, struct error *err);
