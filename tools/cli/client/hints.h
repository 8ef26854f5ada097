/* The API's errors are for every client, so the command that helps is named here. */
#pragma once

/* For the daemon's message about a request for path. NULL if there is none. */
const char *hint_for(const char *path, const char *message);
