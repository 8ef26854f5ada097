#include "api/model/addresses.h"
#include "api/node/disks/hold.h"
#include "api/node/disks/kit.h"
#include "api/node/disks/storage.h"
#include "api/node/programs/egress_client.h"
#include "api/node/programs/helper_client.h"
#include "api/node/programs/net_client.h"
#include "api/node/vm/template.h"

struct node *node_open(const struct host *host, const struct settings *settings, int helper_fd,
		       int net_fd, struct fd_list *dns, struct error *err)
{
	autofree struct node *node = xcalloc(1, sizeof(*node));
	struct net_settings network = settings_for_network(settings);
	struct net_request request = { .operation = NET_DESCRIBE };
	struct net_reply reply;

	*node = (struct node){ host,
			       settings,
			       .helper = { helper_fd, PTHREAD_MUTEX_INITIALIZER },
			       { net_fd, .lock = PTHREAD_MUTEX_INITIALIZER } };
	if (net_call(&node->net, &request, NULL, &reply, dns, err) < 0 ||
	    addresses_watch_closed(&node->closed, &network, &reply.facts, err) < 0)
		return NULL;
	node->net.facts = reply.facts;
	egress_client_init(&node->egress, dns);
	struct node *opened = node;

	node = NULL;
	return opened;
}

void node_start(struct node *node, const struct node_events *events)
{
	node->events = *events;
	storage_tidy(PATH_KERNELS);
	kit_remove_outdated(&node->host->kit);
	hold_remove_unknown(node, PATH_SNAPSHOTS);
	hold_remove_unknown(node, PATH_IMAGES);
	hold_remove_unknown(node, PATH_VOLUMES);
	templates_load(node);
}

void node_stop(struct node *node)
{
	node->is_stopping = true;
	templates_stop(node);
}

void node_list_machines(void (*visit)(void *context, const char *name), void *context)
{
	storage_list(PATH_MONITORS, visit, context);
	storage_list(PATH_SANDBOXES, visit, context);
	storage_list(PATH_SOCKETS, visit, context);
}

bool node_may_have_monitor(const char *id)
{
	autofree char *record = xasprintf(PATH_MONITORS "/%s", id);
	autofree char *folder = xasprintf(PATH_SANDBOXES "/%s", id);

	storage_tidy(folder);
	return access(record, F_OK) == 0;
}

int node_read_certificate(struct node *node, struct buffer *pem, struct error *err)
{
	autoclose int fd = helper_read_certificate(&node->helper, err);

	if (fd >= 0 && read_to_end(fd, pem, SIZE_MAX / 2) < 0)
		return error_set(err, errno, "read the certificate");
	return fd < 0 ? -1 : 0;
}

int node_trim(struct node *node, struct error *err)
{
	autoclose int done = helper_trim(&node->helper, err);
	int code = EPIPE;

	if (done >= 0 && (read(done, &code, sizeof(code)) < 0 || code))
		return error_set(err, code, "trim the storage");
	return done < 0 ? -1 : 0;
}
