/*
 * The data folder, which is the working directory. It belongs to root; the daemon owns only the
 * folders marked below.
 */
#pragma once

#define PATH_DB_FOLDER "db" /* the daemon's */
#define PATH_DB PATH_DB_FOLDER "/state.db"
#define PATH_DB_RESERVE PATH_DB_FOLDER "/reserve"
#define PATH_SOCKETS "run" /* the daemon's: ID.api and ID.vsock */
#define PATH_MONITORS "monitors"
#define PATH_SEAL_KEY "secrets.key"
#define PATH_CLUSTER "cluster.json" /* the ids of this node and its cluster */
#define PATH_NET_INSTANCE "network"
#define PATH_TLS "tls" /* the local CA, and what it has signed */
#define PATH_STORAGE "pool"
#define PATH_STORAGE_FILE "pool.xfs" /* mounted on the storage if that cannot reflink */

/* The daemon's. The first five have a folder for each. */
#define PATH_SANDBOXES PATH_STORAGE "/sandboxes"
#define PATH_SNAPSHOTS PATH_STORAGE "/snapshots"
#define PATH_TEMPLATES PATH_STORAGE "/templates"
#define PATH_IMAGES PATH_STORAGE "/images"
#define PATH_VOLUMES PATH_STORAGE "/volumes"
#define PATH_KERNELS PATH_STORAGE "/kernels"
#define PATH_KIT PATH_STORAGE "/kit"
/* Folders on their way to or from the bucket, and files that several fetched folders can share. */
#define PATH_TRANSIT PATH_STORAGE "/transit"

/* In such a folder; see saved.h. The state file comes last and shows that all is there. */
#define FILE_DISK "disk"
#define FILE_MEMORY "memory" /* .0 is the base, and .1 and so on its layers */
#define FILE_MAPPED "mapped" /* likewise */
#define FILE_STATE "state"
#define FILE_MODULES "modules"	       /* only with the kit's kernel */
#define FILE_KERNEL "kernel"	       /* only if it is not the kit's */
#define FILE_WORKING_SET "working-set" /* a hint from the template, if there was one */
#define FILE_LEARNT "learnt"	       /* what a template has read of its disk for its copies */
#define FILE_STALE "stale"     /* the guest's memory may hold a secret that was removed since */
#define FILE_RESUMED "resumed" /* what is mapped is more than a template */
#define FILE_DIRTY "dirty"     /* a volume's last writer has not released it */
#define FILE_VERSION "version" /* in a cluster: of the upload that the folder was last equal to */
#define FILE_CONSOLE "console.log"
#define FILE_TRACE "trace.jsonl"
#define FILE_NET_LOG "network.jsonl"
#define FILE_EARLIER_NET_LOG "network.1.jsonl"
