/* The state folder, through which local clients find the daemon, and our own files. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"

#define HOME_ENDPOINT "endpoint" /* the daemon's URL, while it runs */
#define HOME_URL_SUFFIX ".url"	 /* after the name of a setting that holds a password */
#define HOME_OWNER_KEY "owner.key"
#define HOME_LOCK "daemon.lock"
#define HOME_LOG "daemon.log"
#define HOME_CA "ca.pem"	    /* the local CA, which a client of hosted ports must trust */
#define HOME_NETWORK "network.json" /* the node's options; see lib/home/node_record.h */
#define HOME_DATA "data"
#define HOME_LAB_DISK "lab.img" /* holds the data of a daemon that is emulated */

#define SERVICE_HOME "/var/lib/sandboxer"
#define SERVICE_ACCOUNT "sandboxer" /* a user and its group */

/* SANDBOXER_HOME, or the user's state folder. All strings here are the caller's to free. */
char *home_path_of_user(struct error *err);
/* Likewise, but the service's folder for one who may use that and has never run a daemon. */
char *home_path(struct error *err);
/* Whether home_path chose the service's folder. */
bool home_belongs_to_service(const char *home);
/* Creates it if need be, for its owner alone, and gives a descriptor. */
int home_open(const char *path, struct error *err);

/* Marks the folder as in use for as long as this process lives, across exec too. */
int home_lock(int home_fd, struct error *err);
/* The process that holds the lock; 0 if it is in another PID namespace; -1 if there is none. */
pid_t home_lock_holder(int home_fd);

/* relative is from the folder that this program is in. */
char *path_beside_program(const char *relative);
/* getenv, to which an empty variable is one that is not set. */
const char *nonempty_variable(const char *name);
