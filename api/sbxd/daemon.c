#include "api/sbxd/daemon.h"

#include <signal.h>

#include "api/core/cluster/membership.h"
#include "api/core/lifecycle/egress.h"
#include "api/core/upkeep/start.h"
#include "api/front/e2b/traffic.h"
#include "api/front/peer/server.h"
#include "api/front/server/api_server.h"
#include "api/front/v1/inside.h"
#include "api/gateway/dns_relay.h"
#include "api/gateway/node_certificate.h"
#include "api/gateway/peers/forward.h"
#include "api/gateway/proxy.h"
#include "api/gateway/sites.h"
#include "api/gateway/ssh_forward.h"
#include "api/node/node.h"
#include "api/store/store.h"

static void close_all(const char *id)
{
	sites_forget_sandbox(id);
	ssh_forward_close(id);
}

static void on_stop_signal(evutil_socket_t signal, short what, void *core)
{
	core_stop(core, signal == SIGUSR2);
}

static void take_stop_signals(struct core *core)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGUSR2 };
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		event_add(evsignal_new(loop_base(), signals[i], on_stop_signal, core), NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int daemon_run(const struct daemon_setup *setup, int helper_fd, int net_fd, struct error *err)
{
	static const struct ways ways = { ssh_forward_open, ssh_forward_cut_logins,
					  close_all,	    sites_review,
					  inside_open,	    inside_close,
					  forward_call };
	static struct cluster cluster;
	static struct core core = { .ways = &ways };
	struct fd_list dns = { 0 };

	core.settings = &setup->settings;
	core.host = &setup->host;
	core.cluster = *setup->node_id ? &cluster : NULL;
	memcpy(core.node_id, setup->node_id, MACHINE_ID_SIZE);
	seal_init(setup->seal_key);
	if (jobs_open(core_note_idle, &core, err) < 0 ||
	    !(core.store = core.cluster ? store_open_shared(setup->settings.database,
							    setup->cluster_id, setup->node_id)
					: store_open(storage_size_mib(), err)) ||
	    !(core.node = node_open(core.host, core.settings, helper_fd, net_fd, &dns, err)))
		return -1;
	take_stop_signals(&core);
	certificate_start(&core);
	core_prepare(&core);
	if (core.cluster) {
		ssh_forward_listen_for_all(&core);
		peer_server_start(&core, setup->peer_fd);
		membership_start(&core, setup->owner_key_hash);
	} else if (core_start(&core, setup->owner_key_hash, err) < 0) {
		return -1;
	}
	dns_relay_start(&core, &dns);
	egress_start(&core);
	api_server_start(&core, setup->listen_fd, setup->api_https_fd);
	proxy_start(&core, setup->proxy_fd, e2b_serve_name);
	log_line("ready; disks are %s", setup->host.reflinks ? "reflinks" : "sparse copies");
	service_report_ready();
	event_base_dispatch(loop_base());
	core_finish(&core);
	store_close(core.store);
	return 0;
}
