#include "api/node/programs/egress_client.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/base/loop.h"
#include "api/model/addresses.h"
#include "api/node/programs/program_run.h"

#define DOWN_MS 1000
/* For room in its socket, which fills only if it is stuck. */
#define PATIENCE_MS 3000
#define MESSAGES_AT_ONCE 32

struct reaping {
	struct job job;
	pid_t pid;
};

void egress_client_init(struct egress_client *client, struct fd_list *sockets)
{
	*client = (struct egress_client){ .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1, -1 };
	for (unsigned i = NET_EGRESS_IPV4; i < sockets->count; i++)
		client->listeners.fds[client->listeners.count++] = sockets->fds[i];
	sockets->count -= client->listeners.count;
}

static bool has_waiting_connections(const struct egress_client *client)
{
	for (unsigned i = 0; i < client->listeners.count; i++)
		if (poll(&(struct pollfd){ client->listeners.fds[i], POLLIN, 0 }, 1, 0) > 0)
			return true;
	return false;
}

/* With the lock held. One that cannot be told is ended, since it would go by what is outdated. */
static void send_message(struct egress_client *client, const struct egress_message *message,
			 int file)
{
	uint64_t deadline = clock_deadline(PATIENCE_MS);
	struct fd_list fds = { message->kind == EGRESS_SANDBOX, { file } };

	while (unix_send(client->fd, message, sizeof(*message), &fds) < 0) {
		if (errno == EAGAIN && wait_for_fd(client->fd, POLLOUT, deadline) == 0)
			continue;
		if (client->pid)
			kill(client->pid, SIGKILL);
		shutdown(client->fd, SHUT_RDWR);
		return;
	}
}

static struct egress_message about(const struct machine *machine, enum egress_kind kind)
{
	const struct net_facts *facts = &machine->node->net.facts;
	struct egress_message message = { kind,
					  .addresses = { address_of_slot(facts, machine->slot),
							 address_of_id(facts, machine->id) } };

	memcpy(message.id, machine->id, sizeof(message.id));
	return message;
}

void egress_client_forget(const struct machine *machine)
{
	struct egress_client *client = &machine->node->egress;
	struct egress_message message = about(machine, EGRESS_GONE);

	pthread_mutex_lock(&client->lock);
	if (client->fd >= 0 && (client->pid || has_waiting_connections(client)))
		send_message(client, &message, -1);
	pthread_mutex_unlock(&client->lock);
}

/* The lock keeps this from overtaking the news that the machine has gone. */
bool machine_tell_egress(const struct machine *machine, const json_t *description)
{
	struct egress_client *client = &machine->node->egress;
	autofree char *text = json_dumps(description, JSON_COMPACT);
	autoclose int file = text ? file_in_memory(text, strlen(text)) : -1;

	pthread_mutex_lock(&client->lock);

	bool is_told = client->pid && machine->has_tap;
	struct egress_message message = about(machine, file < 0 ? EGRESS_GONE : EGRESS_SANDBOX);

	if (is_told)
		send_message(client, &message, file);
	pthread_mutex_unlock(&client->lock);
	return is_told;
}

/* The program reads what guests send, so what it says is checked like any other input. */
static void take_message(struct egress_client *client, const struct egress_message *message,
			 const char *text, size_t len)
{
	const struct egress_events *events = &client->events;
	char id[MACHINE_ID_SIZE] = "";

	memcpy(id, message->id, sizeof(message->id));
	if (message->kind == EGRESS_RECORDS && is_machine_id(id))
		events->on_records(events->context, id, text, len);
	if (message->kind != EGRESS_WHO_HAS || !cidr_is_valid(message->addresses) ||
	    events->introduce(events->context, message->addresses))
		return;
	pthread_mutex_lock(&client->lock);
	send_message(client,
		     &(struct egress_message){ EGRESS_GONE, .addresses = { *message->addresses } },
		     -1);
	pthread_mutex_unlock(&client->lock);
}

static int reap(struct job *job, struct error *err)
{
	int status = 0;

	waitpid(container_of(job, struct reaping, job)->pid, &status, 0);
	log_line("sbx-egress %s %d; what it would carry is refused until it starts again",
		 WIFSIGNALED(status) ? "died of signal" : "exited with status",
		 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
	return 0;
}

static void on_reaped(struct job *job, const struct error *failure)
{
	free(container_of(job, struct reaping, job));
}

/* Reuse lets it listen again beside closed connections, but would let others bind it meanwhile. */
static int set_listening(int fd, int is_on)
{
	int was_on = 0;

	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &was_on, &(socklen_t){ sizeof(was_on) });
	/* On a socket that does not listen it would last, and later connections would inherit it.
	 */
	if (was_on && !is_on)
		shutdown(fd, SHUT_RD);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &is_on, sizeof(is_on));
	return is_on ? listen(fd, SOMAXCONN) : 0;
}

static void stop_waiting_for_knocks(struct egress_client *client)
{
	for (unsigned i = 0; i < client->listeners.count; i++)
		event_del(client->knocks[i]);
}

static void go_down(struct egress_client *client)
{
	pid_t pid = client->pid;

	stop_waiting_for_knocks(client);
	if (client->messages)
		event_free(client->messages);
	client->messages = NULL;
	pthread_mutex_lock(&client->lock);
	for (unsigned i = 0; i < client->listeners.count; i++)
		set_listening(client->listeners.fds[i], false);
	close_fd(&client->fd);
	close_fd(&client->other_end);
	client->pid = 0;
	pthread_mutex_unlock(&client->lock);
	timer_set(client->retry, DOWN_MS);
	if (!pid)
		return;

	struct reaping *reaping = xcalloc(1, sizeof(*reaping));

	*reaping = (struct reaping){ { reap, .done = on_reaped }, pid };
	kill(pid, SIGKILL);
	job_start(&reaping->job);
}

static void on_messages(evutil_socket_t fd, short what, void *context)
{
	struct {
		struct egress_message message;
		char text[EGRESS_TEXT_MAX];
	} received;

	for (unsigned i = 0; i < MESSAGES_AT_ONCE; i++) {
		ssize_t len = recv(fd, &received, sizeof(received), 0);

		if (len < 0 && errno == EAGAIN)
			return;
		if (len < (ssize_t)sizeof(received.message)) {
			go_down(context);
			return;
		}
		take_message(context, &received.message, received.text,
			     len - sizeof(received.message));
	}
}

static char *describe_node(const struct node *node)
{
	const struct settings *settings = node->settings;
	const struct net_facts *facts = &node->net.facts;
	autojson json_t *setup = json_pack(
		"{ss ss sO sb ss? so ss ss so}", "subnet", cidr_text(&facts->subnet), "ipv6",
		cidr_text(&facts->ipv6), "blocked", settings->block, "offline", settings->offline,
		"proxy", settings->upstream_proxy, "proxyLogin",
		json_from_text(settings->upstream_login), "ca", node->host->egress_ca, "key",
		node->host->egress_key, "roots", json_from_text(node->host->upstream_roots));

	return json_dumps(setup, JSON_COMPACT) ?: xstrdup("");
}

static void on_knock(evutil_socket_t fd, short what, void *context)
{
	struct node *node = context;
	struct egress_client *client = &node->egress;
	const struct fd_list *listeners = &client->listeners;
	autofree char *setup = describe_node(node);
	struct program_run run = { node->host->egress_fd,
				   (char *[]){ "sbx-egress", NULL },
				   setup,
				   { client->other_end, listeners->fds[0],
				     listeners->count > 1 ? listeners->fds[1] : -1 } };
	autoclose int output = -1;
	struct error err;

	stop_waiting_for_knocks(client);
	pthread_mutex_lock(&client->lock);

	pid_t pid = program_spawn(&run, &output, &err);

	client->pid = MAX(pid, 0);
	close_fd(&client->other_end);
	pthread_mutex_unlock(&client->lock);
	if (pid < 0)
		log_line("%s", err.text);
}

static void come_up(evutil_socket_t fd, short what, void *context)
{
	struct egress_client *client = context;
	int pair[2] = { -1, -1 };

	pthread_mutex_lock(&client->lock);

	int result = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair);

	client->fd = pair[0];
	client->other_end = pair[1];
	for (unsigned i = 0; i < client->listeners.count && result == 0; i++)
		result = set_listening(client->listeners.fds[i], true)
				 ?: event_add(client->knocks[i], NULL);
	pthread_mutex_unlock(&client->lock);
	if (result < 0) {
		log_line("listen for sbx-egress: %m");
		go_down(client);
		return;
	}
	client->messages =
		event_new(loop_base(), client->fd, EV_READ | EV_PERSIST, on_messages, client);
	event_add(client->messages, NULL);
}

void node_start_egress(struct node *node, const struct egress_events *events)
{
	struct egress_client *client = &node->egress;

	client->events = *events;
	client->retry = timer_new(come_up, client);
	for (unsigned i = 0; i < client->listeners.count; i++) {
		/* What waits there is from before this daemon knew whose addresses are whose. */
		set_listening(client->listeners.fds[i], false);
		client->knocks[i] =
			event_new(loop_base(), client->listeners.fds[i], EV_READ, on_knock, node);
	}
	come_up(-1, 0, client);
}
