/* The daemon's side of sbx-net's socket. Any thread may call, and each call blocks. */
#pragma once

#include "api/node/parts.h"

/* Fills in the request's serial and id, which may be NULL. The caller gets what comes in fds. */
int net_call(struct net_client *client, struct net_request *request, const char *id,
	     struct net_reply *reply, struct fd_list *fds, struct error *err);
/* For a request with nothing but its id, and an answer with no descriptors. */
int net_ask(struct net_client *client, enum net_operation operation, const char *id,
	    struct net_reply *reply, struct error *err);

/*
 * Until it is set to NULL, the policy in this request takes the place of any that a call has for
 * the id, also of a call that is waiting its turn. This alone does not block.
 */
void net_set_override(struct net_client *client, const char *id, const struct net_request *request);
/* Puts in force the one that the id has by the time of its turn, if any. */
int net_send_override(struct net_client *client, const char *id, struct error *err);
