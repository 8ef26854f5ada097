/* What the node's own files share. */
#pragma once

#include <pthread.h>

#include "api/model/egress_protocol.h"
#include "api/model/paths.h"
#include "api/node/node.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/net/attached.h"

/* The sockets to the root helper and to sbx-net. Any job may call, and each call blocks. */
struct helper {
	int fd;
	pthread_mutex_t lock;
};

struct net_client {
	int fd;
	pthread_mutex_t lock;
	struct net_facts facts; /* never changes once the daemon runs */
	LIST_HEAD(, net_override) overrides;
};

/* The loop's, but that a job may send while it holds the lock. */
struct egress_client {
	struct egress_events events;
	pthread_mutex_t lock;
	struct fd_list listeners;
	int fd, other_end; /* -1 while it is down. The other end is ours until the program starts */
	pid_t pid;	   /* or 0 */
	struct event *knocks[EGRESS_LISTENERS], *messages, *retry;
};

struct node {
	const struct host *host;
	const struct settings *settings;
	struct node_events events;
	struct helper helper;
	struct net_client net;
	struct egress_client egress;
	struct attached_watch closed;
	LIST_HEAD(, hold) holds;
	LIST_HEAD(, template) templates;
	LIST_HEAD(, lesson) lessons;
	struct event *study_timer;
	unsigned folders_being_removed;
	atomic_bool is_stopping;
};
