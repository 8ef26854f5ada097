#include "api/node/programs/helper_client.h"

/* Gives the descriptor that came back, or 0 if the operation has none. */
static int call(struct helper *helper, struct helper_request request, const char *id,
		const struct fd_list *fds, struct helper_reply *reply, struct error *err)
{
	struct fd_list received = { 0 };

	memcpy(request.id, id, sizeof(request.id));
	pthread_mutex_lock(&helper->lock);

	bool answered =
		unix_send(helper->fd, &request, sizeof(request), fds) == sizeof(request) &&
		unix_receive(helper->fd, reply, sizeof(*reply), &received) == sizeof(*reply);
	int code = answered ? reply->error : errno ?: EPIPE;

	pthread_mutex_unlock(&helper->lock);
	/* The kernel drops a descriptor for which there is no room. */
	if (!code && !received.count && request.operation != HELPER_REAP)
		code = EMFILE;
	if (code)
		return error_set(err, code, "the root helper could not %s monitor %s",
				 request.operation == HELPER_START ? "start" : "reach", id);
	return received.count ? received.fds[0] : 0;
}

int helper_start(struct helper *helper, const char *id, uint32_t cpus, uint32_t memory_mib,
		 int listen_fd, int log_fd, struct error *err)
{
	struct helper_reply reply;

	return call(helper,
		    (struct helper_request){ HELPER_START, .cpus = cpus, .memory_mib = memory_mib },
		    id, &(struct fd_list){ 2, { listen_fd, log_fd } }, &reply, err);
}

int helper_resize(struct helper *helper, const char *id, uint32_t cpus, uint32_t memory_mib,
		  struct error *err)
{
	struct helper_request request = { HELPER_RESIZE, .cpus = cpus, .memory_mib = memory_mib };
	struct helper_reply reply;
	autoclose int pidfd = call(helper, request, id, NULL, &reply, err);

	return pidfd < 0 ? -1 : 0;
}

int helper_find(struct helper *helper, const char *id, struct error *err)
{
	struct helper_reply reply;

	return call(helper, (struct helper_request){ .operation = HELPER_FIND }, id, NULL, &reply,
		    err);
}

int helper_kill(struct helper *helper, const char *id, struct error *err)
{
	struct helper_reply reply;

	return call(helper, (struct helper_request){ .operation = HELPER_KILL }, id, NULL, &reply,
		    err);
}

int helper_reap(struct helper *helper, const char *id, int *wait_status, struct error *err)
{
	struct helper_reply reply;

	if (call(helper, (struct helper_request){ .operation = HELPER_REAP }, id, NULL, &reply,
		 err) < 0)
		return -1;
	*wait_status = reply.wait_status;
	return 0;
}

int helper_read_certificate(struct helper *helper, struct error *err)
{
	struct helper_reply reply;
	int fd = call(helper, (struct helper_request){ .operation = HELPER_READ_CERTIFICATE },
		      (char[MACHINE_ID_SIZE]){ 0 }, NULL, &reply, err);

	return fd < 0 ? error_set(err, err->code, "the root helper could not read its files") : fd;
}

int helper_trim(struct helper *helper, struct error *err)
{
	struct helper_reply reply;
	int fd = call(helper, (struct helper_request){ .operation = HELPER_TRIM },
		      (char[MACHINE_ID_SIZE]){ 0 }, NULL, &reply, err);

	return fd < 0 ? error_set(err, err->code, "the root helper could not trim the storage")
		      : fd;
}
