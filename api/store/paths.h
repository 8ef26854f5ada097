/*
 * The data folder, which is the working directory. It belongs to root; the daemon owns only the
 * folders marked below.
 */
#pragma once

#define PATH_DB_FOLDER "db" /* the daemon's */
#define PATH_DB PATH_DB_FOLDER "/state.db"
#define PATH_SOCKETS "run" /* the daemon's: ID.api and ID.vsock */
#define PATH_MONITORS "monitors"
#define PATH_POOL "pool"
#define PATH_POOL_FILE "pool.xfs"	      /* mounted on the pool if that cannot reflink */
#define PATH_SANDBOXES PATH_POOL "/sandboxes" /* the daemon's: a folder for each id */
#define PATH_KERNELS PATH_POOL "/kernels"     /* the daemon's */
#define PATH_TEMPLATES PATH_POOL "/templates" /* the daemon's */

/* In a sandbox's or a template's folder. The state file comes last and shows that all is there. */
#define FILE_DISK "disk"
#define FILE_MEMORY "memory"
#define FILE_STATE "state"
#define FILE_CONSOLE "console.log"
#define FILE_TRACE "trace.jsonl"
#define FILE_KERNEL "kernel" /* only if it is not the kit's */
