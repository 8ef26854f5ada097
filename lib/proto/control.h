/*
 * The client side of a monitor's control socket: HTTP with JSON bodies. A request can carry
 * descriptors, which its Sbx-Descriptors header names in order (docs/reference/monitor.md).
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/fields.h"
#include "lib/base/unixsock.h"

#define CONTROL_DESCRIPTORS_HEADER "Sbx-Descriptors"
#define CONTROL_BODY_MAX (256 * KIB)
#define DESCRIPTOR_NAME_SIZE 80

struct descriptors {
	struct fd_list list;
	char names[FD_LIST_MAX][DESCRIPTOR_NAME_SIZE];
};

/* Takes fd over, also when the set is full and this fails. */
int descriptors_add(struct descriptors *set, int fd, const char *name, struct error *err);
/* The set keeps the descriptor. -1 if there is none of that name. */
int descriptors_find(const struct descriptors *set, const char *name);
/* The caller gets the descriptor. */
int descriptors_take(struct descriptors *set, const char *name);
/* Gives received descriptors the names in header, which may be NULL. */
int descriptors_name(struct descriptors *set, const char *header, struct error *err);
void descriptors_close(struct descriptors *set);

struct control_reply {
	unsigned status;
	struct buffer body;
};

/* One exchange on a non-blocking socket. Any status is success. body and fds may be NULL. */
int control_exchange(int fd, const char *method, const char *path, const json_t *body,
		     const struct descriptors *fds, uint64_t deadline_ns,
		     struct control_reply *reply, struct error *err);
/* Whether the monitor's end cut an exchange short. Such a failure has no errno value. */
bool control_went_unanswered(const struct error *failure);
/* Turns a reply that is not 2xx into its fault_message, with a code if that names a shortage. */
int control_reply_check(const struct control_reply *reply, struct error *err);

/* All of data, on a non-blocking socket, with fds on its first byte. */
int send_by_deadline(int fd, const void *data, size_t len, const struct fd_list *fds,
		     uint64_t deadline_ns);
