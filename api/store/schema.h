#pragma once

/* The index of each is the version that it starts from. Only ever append. They end with NULL. */
extern const char *const schema_migrations[];
/* In place of a version, so that no daemon takes the folder for one with nothing in it. */
#define SCHEMA_MOVED_TO_CLUSTER 1000000
