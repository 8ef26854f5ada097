#include "api/front/v1/inside.h"

#include <sys/socket.h>

#include "api/core/callers.h"
#include "api/front/v1/answers.h"
#include "api/front/v1/router.h"
#include "api/http/headers.h"
#include "api/model/rate_limit.h"
#include "lib/base/unixsock.h"

#define CONNECTIONS_MAX 8
#define REQUESTS_PER_MINUTE 120
#define DIALS_PER_MINUTE 600
#define STALL_SECONDS 60

struct inside {
	struct core *core;
	char id[MACHINE_ID_SIZE];
	int64_t account;
	int dial_fd;
	struct event *dialed, *pause, *end;
	struct http_server server;
	struct rate_limit requests, dials;
	bool is_closed;
};

static void on_request(void *context, struct exchange *exchange)
{
	struct inside *inside = context;
	unsigned wait = rate_limit_take(&inside->requests, REQUESTS_PER_MINUTE);
	struct caller caller;
	struct error err;

	if (wait) {
		error_set(&err, 0, "a sandbox may make %d requests a minute; try again in %u s",
			  REQUESTS_PER_MINUTE, wait);
		http_refuse(exchange, &(struct failure){ FAULT_RATE_LIMITED, err.text,
							 .retry_after_s = wait });
	} else if (core_require_contact(inside->core, &err) < 0) {
		http_refuse(exchange, &(struct failure){ FAULT_PASSING, .message = err.text });
	} else if (inside->is_closed ||
		   caller_from_inside(inside->core, inside->account, inside->id,
				      head_bearer(&exchange->request), &caller, &err) <= 0) {
		http_refuse(exchange,
			    &(struct failure){ FAULT_UNAUTHORIZED,
					       .message = "this socket takes only \"Authorization: "
							  "Bearer $SANDBOXER_TOKEN\"" });
	} else {
		router_serve(inside->core, exchange, &caller, NULL);
	}
}

/* The message is the monitor's, and goes back as it came: the host's port, then the guest's. */
static void on_dialed(evutil_socket_t fd, short what, void *context)
{
	struct inside *inside = context;
	unsigned wait = rate_limit_take(&inside->dials, DIALS_PER_MINUTE);
	uint32_t ports[2];
	int pair[2];

	if (wait) {
		event_del(inside->dialed);
		timer_set(inside->pause, wait * UINT64_C(1000));
		return;
	}

	ssize_t len = recv(fd, ports, sizeof(ports), MSG_DONTWAIT);

	if (len == 0 || (len < 0 && errno != EAGAIN))
		event_del(inside->dialed);
	if (len != sizeof(ports))
		return;
	if (ports[0] != WIRE_API_PORT ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
		unix_send(fd, ports, sizeof(ports), NULL);
		return;
	}
	unix_send(fd, ports, sizeof(ports), &(struct fd_list){ 1, { pair[1] } });
	close(pair[1]);
	http_server_adopt(&inside->server, pair[0]);
}

static void on_pause_over(evutil_socket_t fd, short what, void *context)
{
	event_add(((struct inside *)context)->dialed, NULL);
}

static void on_end(evutil_socket_t fd, short what, void *context)
{
	struct inside *inside = context;

	http_server_cut(&inside->server);
	event_free(inside->dialed);
	event_free(inside->pause);
	event_free(inside->end);
	close(inside->dial_fd);
	free(inside);
}

struct inside *inside_open(struct core *core, const struct sandbox_row *row, int dial_fd)
{
	struct inside *inside = xcalloc(1, sizeof(*inside));

	*inside = (struct inside){
		core,
		.account = row->account,
		.dial_fd = dial_fd,
		.dialed = event_new(loop_base(), dial_fd, EV_READ | EV_PERSIST, on_dialed, inside),
		.pause = timer_new(on_pause_over, inside),
		.end = timer_new(on_end, inside),
		.server = { on_request, inside, HTTP_REQUEST_SECONDS, http_refuse_malformed,
			    .stall_seconds = STALL_SECONDS, .connections_max = CONNECTIONS_MAX,
			    .answers_by_class = core->answers_by_class },
	};
	memcpy(inside->id, row->id, MACHINE_ID_SIZE);
	http_server_start(&inside->server, -1);
	event_add(inside->dialed, NULL);
	return inside;
}

void inside_close(struct inside *inside)
{
	inside->is_closed = true;
	timer_set(inside->end, 0);
}
