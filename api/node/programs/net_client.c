#include "api/node/programs/net_client.h"

struct net_override {
	LIST_ENTRY(net_override) link;
	struct net_request request;
};

/* Apart from the client's own, which is held for as long as sbx-net takes. */
static pthread_mutex_t overrides_lock = PTHREAD_MUTEX_INITIALIZER;

static struct net_override *find_override(struct net_client *client, const char *id)
{
	struct net_override *override;

	LIST_FOREACH(override, &client->overrides, link)
		if (memcmp(override->request.id, id, MACHINE_ID_DIGITS) == 0)
			break;
	return override;
}

void net_set_override(struct net_client *client, const char *id, const struct net_request *request)
{
	pthread_mutex_lock(&overrides_lock);

	struct net_override *override = find_override(client, id);

	if (override) {
		LIST_REMOVE(override, link);
		free(override);
	}
	if (request) {
		override = xcalloc(1, sizeof(*override));
		override->request = *request;
		memcpy(override->request.id, id, MACHINE_ID_DIGITS);
		LIST_INSERT_HEAD(&client->overrides, override, link);
	}
	pthread_mutex_unlock(&overrides_lock);
}

static bool take_override(struct net_client *client, struct net_request *request)
{
	uint32_t operation = request->operation;

	if (operation != NET_ATTACH && operation != NET_REPLACE)
		return false;
	pthread_mutex_lock(&overrides_lock);

	const struct net_override *override = find_override(client, request->id);

	if (override)
		*request = override->request;
	request->operation = operation;
	pthread_mutex_unlock(&overrides_lock);
	return override;
}

static bool exchange(int fd, struct net_request *request, struct net_reply *reply,
		     struct fd_list *fds)
{
	request->serial = clock_now_ns();
	if (unix_send(fd, request, net_request_size(request), NULL) < 0)
		return false;
	while (unix_receive(fd, reply, sizeof(*reply), fds) == sizeof(*reply)) {
		if (reply->serial == request->serial)
			return true;
		fd_list_close(fds);
	}
	return false;
}

/* With the client's lock held. */
static int call(int fd, struct net_request *request, struct net_reply *reply, struct fd_list *fds,
		struct error *err)
{
	errno = 0;
	if (!exchange(fd, request, reply, fds))
		return error_set(err, errno ?: EPIPE, "reach the root helper for the network");
	if (!reply->error)
		return 0;
	error_set(err, 0, "%s", reply->text);
	err->code = reply->error;
	return -1;
}

int net_call(struct net_client *client, struct net_request *request, const char *id,
	     struct net_reply *reply, struct fd_list *fds, struct error *err)
{
	if (id)
		memcpy(request->id, id, sizeof(request->id));
	pthread_mutex_lock(&client->lock);
	take_override(client, request);

	int result = call(client->fd, request, reply, fds, err);

	pthread_mutex_unlock(&client->lock);
	return result;
}

int net_send_override(struct net_client *client, const char *id, struct error *err)
{
	struct net_request request = { .operation = NET_REPLACE };
	struct net_reply reply;

	memcpy(request.id, id, sizeof(request.id));
	pthread_mutex_lock(&client->lock);

	int result = take_override(client, &request)
			     ? call(client->fd, &request, &reply, &(struct fd_list){ 0 }, err)
			     : 0;

	pthread_mutex_unlock(&client->lock);
	return result;
}

int net_ask(struct net_client *client, enum net_operation operation, const char *id,
	    struct net_reply *reply, struct error *err)
{
	struct fd_list fds = { 0 };
	int result = net_call(client, &(struct net_request){ .operation = operation }, id, reply,
			      &fds, err);

	fd_list_close(&fds);
	return result;
}
