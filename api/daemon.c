#include "api/daemon.h"

#include <signal.h>

#include "api/account/audit.h"
#include "api/account/ceilings.h"
#include "api/account/janitor.h"
#include "api/account/purge.h"
#include "api/account/usage.h"
#include "api/aside.h"
#include "api/auth/owner_key.h"
#include "api/auth/revocation.h"
#include "api/auth/withdrawal.h"
#include "api/model/paths.h"
#include "api/net/dns_relay.h"
#include "api/proxy/certificate.h"
#include "api/proxy/proxy.h"
#include "api/proxy/sites.h"
#include "api/routes/inspections.h"
#include "api/routes/router.h"
#include "api/sandbox/sandbox.h"
#include "api/sandbox/snapshots.h"
#include "api/sandbox/spares.h"
#include "api/sandbox/template.h"
#include "api/store/db.h"
#include "api/store/hold.h"
#include "api/store/pool.h"
#include "api/webhook/delivery.h"
#include "api/webhook/outbox.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define TLS_STALL_SECONDS 600
#define TLS_CONNECTIONS_MAX 4096

uint64_t daemon_now_ns(const struct daemon *daemon)
{
	return clock_wall_ns() + daemon->setup->clock_ahead_ns;
}

json_t *daemon_destination_rules(const struct daemon *daemon)
{
	const struct net_settings *network = &daemon->setup->network;
	const struct net_facts *facts = &daemon->host.net.facts;
	json_t *blocked = json_pack("[s]", cidr_text(&facts->subnet));

	if (facts->ipv6.family)
		json_array_append_new(blocked, json_string(cidr_text(&facts->ipv6)));
	for (unsigned i = 0; i < network->blocked_count; i++)
		json_array_append_new(blocked, json_string(cidr_text(&network->blocked[i])));
	return json_pack("{sb so so*}", "offline", network->offline, "blocked", blocked, "allowed",
			 json_deep_copy(daemon->setup->allowed_internal));
}

static void on_jobs_idle(void *context)
{
	struct daemon *daemon = context;

	/* After a moment in which the last answers can go out. */
	if (daemon->stopping && TAILQ_EMPTY(&daemon->sandboxes))
		event_base_loopexit(daemon->base, &(struct timeval){ .tv_usec = 50000 });
}

void daemon_stop(struct daemon *daemon, bool leaves_sandboxes_running)
{
	if (daemon->stopping)
		return;
	log_line("stopping%s", leaves_sandboxes_running ? "; sandboxes go on running" : "");
	daemon->stopping = true;
	daemon->leaves_sandboxes_running = leaves_sandboxes_running;
	sandboxes_suspend(daemon);
	spares_discard_all(daemon);
	deliveries_stop(daemon);
	inspections_cancel(daemon);
	if (!daemon->jobs.running)
		on_jobs_idle(daemon);
}

static void on_stop_signal(evutil_socket_t signal, short what, void *context)
{
	daemon_stop(context, signal == SIGUSR2);
}

/* In the middle of a statement, so it only sets timers. No change can then be overlooked. */
static void on_row_changed(void *context, int kind, const char *database, const char *table,
			   sqlite3_int64 row)
{
	struct daemon *daemon = context;
	bool is_account = text_equal(table, "accounts");

	if (is_account || text_equal(table, "keys")) {
		callers_forget();
		revocation_check_by(daemon, 0);
	}
	if (kind == SQLITE_DELETE && text_equal(table, "passes"))
		revocation_check_by(daemon, 0);
	if (is_account || text_equal(table, "snapshots") ||
	    (kind == SQLITE_INSERT && text_equal(table, "upgrades")))
		janitor_wake(daemon);
	if (kind == SQLITE_INSERT && text_equal(table, "deliveries"))
		deliveries_wake(daemon);
	if (is_account || text_equal(table, "environments") ||
	    (kind == SQLITE_DELETE && text_equal(table, "webhooks")))
		purge_within(daemon, PURGE_SOON_MS);
}

static int open_store(struct daemon *daemon, struct error *err)
{
	seal_init(daemon->setup->seal_key);
	if (db_open(&daemon->db, err) < 0 ||
	    owner_key_install(daemon->db, daemon->setup->owner_key_hash, err) < 0 ||
	    usage_start(daemon->db, err) < 0 || outbox_open(daemon->db, err) < 0)
		return -1;
	audit_start(daemon);
	revocation_start(daemon);
	withdrawals_start(daemon);
	ceilings_start(daemon);
	janitor_start(daemon);
	purge_start(daemon);
	deliveries_start(daemon);
	sqlite3_update_hook(daemon->db, on_row_changed, daemon);
	return 0;
}

static void start_servers(struct daemon *daemon)
{
	struct http_server *plain = &daemon->servers[0], *secure = &daemon->servers[1];

	*plain = *secure = (struct http_server){ router_on_request, daemon, HTTP_REQUEST_SECONDS,
						 .on_outcome = audit_note_outcome };
	secure->get_tls = certificate_get;
	secure->stall_seconds = TLS_STALL_SECONDS;
	secure->connections_max = TLS_CONNECTIONS_MAX;
	http_server_start(plain, daemon->base, daemon->setup->listen_fd);
	http_server_start(secure, daemon->base, daemon->setup->api_https_fd);
	proxy_start(daemon);
}

int daemon_run(const struct daemon_setup *setup, int helper_fd, int net_fd, struct error *err)
{
	static const int stop_signals[] = { SIGTERM, SIGINT, SIGUSR2 };
	static struct daemon daemon;
	sigset_t none;

	daemon.setup = setup;
	daemon.base = event_base_new();
	daemon.host = (struct machine_host){ &setup->kit,
					     { helper_fd, PTHREAD_MUTEX_INITIALIZER },
					     { net_fd, .lock = PTHREAD_MUTEX_INITIALIZER },
					     setup->emulated };
	TAILQ_INIT(&daemon.sandboxes);
	if (!daemon.base)
		return error_set(err, 0, "cannot create the event loop");
	if (open_store(&daemon, err) < 0 ||
	    jobs_init(&daemon.jobs, daemon.base, on_jobs_idle, &daemon, err) < 0 ||
	    dns_relay_start(&daemon, err) < 0 || sites_load(&daemon, err) < 0)
		return -1;
	aside_init(&daemon.jobs);
	start_servers(&daemon);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		event_add(evsignal_new(daemon.base, stop_signals[i], on_stop_signal, &daemon),
			  NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	pool_tidy(PATH_KERNELS);
	kit_remove_outdated(&setup->kit);
	hold_remove_unknown(&daemon, PATH_SNAPSHOTS, "saved_folders");
	hold_remove_unknown(&daemon, PATH_IMAGES, "images");
	snapshots_drop_stale_memories(&daemon);
	templates_load(&daemon);
	if (sandboxes_recover(&daemon, err) < 0)
		return -1;
	usage_note_alive(daemon.db);
	spares_start(&daemon);
	log_line("ready; disks are %s", setup->reflinks ? "reflinks" : "sparse copies");
	service_report_ready();
	event_base_dispatch(daemon.base);
	audit_flush();
	usage_note_alive(daemon.db);
	db_close(daemon.db);
	return 0;
}
