#include "api/programs/egress/control.h"

#include "api/base/loop.h"
#include "api/model/json_values.h"
#include "api/programs/egress/arrivals.h"
#include "lib/base/fdio.h"
#include "lib/base/unixsock.h"

#define DESCRIPTION_MAX (16 * MIB)
/* Of records, for a daemon that is slow to read them. */
#define UNSENT_MAX (8 * MIB)

static struct {
	int fd;
	struct node_rules *node;
	struct event *writable;
	struct buffer unsent; /* each message after its length */
} control = { .fd = -1 };

static void take_sandbox(const struct egress_message *message, const struct fd_list *fds)
{
	autobuffer struct buffer text = { 0 };

	/* What cannot be read means no network. */
	if (fds->count)
		read_to_end(*fds->fds, &text, DESCRIPTION_MAX);
	arrivals_admit(tenant_update(message, control.node,
				     json_loadb(buffer_text(&text), text.len, 0, NULL)));
}

static void take_departure(const struct egress_message *message)
{
	struct tenant *tenant = tenant_find(message->addresses);

	if (tenant)
		tenant_remove(tenant);
	arrivals_turn_away(message->addresses);
}

void control_catch_up(void)
{
	while (control.fd >= 0) {
		__attribute__((cleanup(fd_list_close))) struct fd_list fds = { 0 };
		struct egress_message message;
		ssize_t len = unix_receive(control.fd, &message, sizeof(message), &fds);

		if (len < 0 && errno == EAGAIN)
			return;
		/* Without the daemon, nothing that we know can be relied on. */
		if (len != sizeof(message))
			exit(len != 0);
		if (message.kind == EGRESS_SANDBOX)
			take_sandbox(&message, &fds);
		else
			take_departure(&message);
	}
}

static void on_readable(evutil_socket_t fd, short what, void *unused)
{
	control_catch_up();
}

static void send_some(evutil_socket_t fd, short what, void *unused)
{
	struct buffer *unsent = &control.unsent;

	for (size_t len; unsent->len; buffer_consume(unsent, sizeof(len) + len)) {
		memcpy(&len, unsent->data, sizeof(len));
		if (unix_send(control.fd, unsent->data + sizeof(len), len, NULL) < 0 &&
		    errno == EAGAIN) {
			event_add(control.writable, NULL);
			return;
		}
	}
}

static void send_message(const struct egress_message *message, const char *text, size_t len)
{
	buffer_append(&control.unsent, &(size_t){ sizeof(*message) + len }, sizeof(size_t));
	buffer_append(&control.unsent, message, sizeof(*message));
	buffer_append(&control.unsent, text, len);
	send_some(-1, 0, NULL);
}

void control_ask_who_has(const struct cidr *address)
{
	send_message(&(struct egress_message){ EGRESS_WHO_HAS, .addresses = { *address } }, NULL,
		     0);
}

void control_send_records(const char *id, const struct buffer *lines)
{
	struct egress_message message = { .kind = EGRESS_RECORDS };

	memcpy(message.id, id, sizeof(message.id));
	if (control.unsent.len < UNSENT_MAX)
		send_message(&message, lines->data, lines->len);
}

void control_start(int fd, struct node_rules *node)
{
	control.fd = fd;
	control.node = node;
	control.writable = event_new(loop_base(), fd, EV_WRITE, send_some, NULL);
	event_add(event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_readable, NULL), NULL);
}
