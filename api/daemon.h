/*
 * The unprivileged daemon. One thread runs the event loop and alone touches the database and the
 * lists below; whatever blocks runs as a job. Its working directory is the data folder.
 */
#pragma once

#include <event2/event.h>
#include <sqlite3.h>
#include <sys/queue.h>

#include "api/auth/secret.h"
#include "api/auth/tool_rules.h"
#include "api/http/server.h"
#include "api/job.h"
#include "api/programs/helper/service.h"
#include "api/programs/helper/tls_files.h"
#include "api/sandbox/machine.h"
#include "api/sandbox/waiter.h"
#include "api/store/seal.h"
#include "api/timer.h"
#include "lib/net/endpoint.h"

/* Browsers and curl lead every name under localhost to this machine. */
#define DEFAULT_DOMAIN "sbx.localhost"
#define SITE_BUCKETS 64

/* What root acquired for it. */
struct daemon_setup {
	int listen_fd;
	int api_https_fd; /* or -1 */
	struct kit kit;
	int image_tool_fd;	   /* sbx-image, whose folder the daemon may not be allowed into */
	int courier_fd;		   /* sbx-courier, likewise */
	int inspector_fd;	   /* sbx-inspect, likewise */
	uint64_t memory_limit_mib; /* of all running sandboxes together */
	uint64_t template_limit_mib;
	uint64_t pool_size; /* of each kind */
	uint8_t owner_key_hash[SECRET_HASH_SIZE];
	uint8_t seal_key[SEAL_KEY_SIZE];
	struct unix_user user; /* that the daemon runs as */
	unsigned walls, waived_walls;
	bool reflinks;
	bool emulated;
	bool ends_its_host; /* an emulated one that was started for it */
	bool trims_pool;    /* since it is a file, or is in one */
	uint64_t clock_ahead_ns;
	const char *security_contact; /* or NULL */
	struct tool_rules tool_rules;

	struct net_settings network;
	const char *domain;
	struct endpoint api, https, ssh, api_https;
	json_t *allowed_internal; /* ranges, for webhooks, pulls and inspections */
	int proxy_fd;
	struct tls_files tls_files;
	bool has_local_ca;
};

struct spares {
	LIST_HEAD(, spare) ready;
	LIST_HEAD(, spare_kind) kinds;
	struct event *timer;
	bool is_making;
};

struct purge {
	struct event *timer;
	struct job job;
	uint64_t due_ns, rests_until_ns;
	uint64_t started_ns; /* 0 while none is running */
};

struct withdrawals {
	struct event *timer;
	LIST_HEAD(, withdrawal) under_way;
	bool are_owed;
};

struct ceilings {
	struct event *timer;
	LIST_HEAD(, poll) polls;
};

struct daemon {
	const struct daemon_setup *setup;
	struct event_base *base;
	sqlite3 *db;
	struct jobs jobs;
	struct machine_host host;
	TAILQ_HEAD(, sandbox) sandboxes; /* those that have, or are getting, a monitor */
	LIST_HEAD(, template) templates;
	LIST_HEAD(, hold) holds;
	struct spares spares;
	unsigned turns_taken; /* by sandboxes that are restored or saved at a start or a stop */
	unsigned importing;   /* images, and snapshots that are being scrubbed */
	bool stopping;
	bool leaves_sandboxes_running;

	struct http_server servers[2];	/* the API's: plain, and with TLS */
	uint64_t answers_by_class[6];	/* by the status's first digit; 0 if the client left */
	struct rate_limit *rate_limits; /* by account */
	size_t rate_limit_count;
	struct event *revocation_timer;
	uint64_t revocation_due_ns;
	struct withdrawals withdrawals;
	struct ceilings ceilings;
	LIST_HEAD(, viewer) viewers;

	struct event *janitor_timer;
	bool janitor_has_work;
	LIST_HEAD(, upgrade) upgrades; /* that somebody waits for */
	struct purge purge;
	unsigned folders_being_removed;
	struct event *delivery_timer;
	LIST_HEAD(, attempt) attempts;
	LIST_HEAD(, probe) probes; /* inspections in progress */

	struct resolver *resolver;
	LIST_HEAD(, site) sites[SITE_BUCKETS]; /* by label */
	LIST_HEAD(, ssh_forward) ssh_forwards;
	uint8_t ssh_ports_taken[(UINT16_MAX + 1) / 8];
	unsigned next_ssh_port;
};

int daemon_run(const struct daemon_setup *setup, int helper_fd, int net_fd, struct error *err);
/* The wall clock, as keys expire and closed accounts age by it. */
uint64_t daemon_now_ns(const struct daemon *daemon);
/* As lib/net/destination.h takes them. */
json_t *daemon_destination_rules(const struct daemon *daemon);
/* Leaves the loop, once every sandbox is saved or can be left to the next daemon as it is. */
void daemon_stop(struct daemon *daemon, bool leaves_sandboxes_running);
