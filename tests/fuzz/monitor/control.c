/*
 * Any requests on the control socket. A piece starts with a letter for each descriptor that goes
 * with it (enum file_kind) and a colon.
 */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "tests/fuzz/http_client.h"
#include "tests/fuzz/monitor/saved_vm.h"
#include "vmm/config/config_json.h"
#include "vmm/control/monitor.h"
#include "vmm/control/routes.h"

#define READ_SIZE 2048
#define PIECES_MAX 32

static struct saved_vm saved;
static int always_ready;

static void set_up(void)
{
	saved_vm_make(&saved);
	always_ready = eventfd(1, EFD_CLOEXEC);
}

static void handle(void *context, struct control_request *request, struct control_reply *reply)
{
	struct monitor *monitor = context;
	autojson json_t *before = config_to_json(&monitor->config);

	routes_handle(monitor, request, reply);

	autojson json_t *after = config_to_json(&monitor->config);

	require(after && (reply->status == 204 || json_equal(before, after)));
}

static void attach_files(struct input *piece, struct fd_list *fds)
{
	const uint8_t *colon = memchr(piece->data, ':', MIN(piece->len, FD_LIST_MAX));

	for (; colon && piece->data <= colon; piece->data++, piece->len--) {
		int fd = saved_vm_open(&saved, *piece->data);

		if (fd >= 0)
			fds->fds[fds->count++] = fd;
	}
}

static void send_piece(struct server *server, struct http_client *client, struct input piece)
{
	struct pollfd no_wait = { always_ready, POLLIN };
	struct fd_list fds = { 0 };

	attach_files(&piece, &fds);

	autobuffer struct buffer bytes = http_client_compose(client, piece);

	unix_send(client->fd, bytes.data, bytes.len, &fds);
	fd_list_close(&fds);
	for (size_t turn = 0; turn <= bytes.len / READ_SIZE; turn++) {
		server_turn(server, &no_wait, 1);
		http_client_read(client);
	}
}

static void run(struct input *input)
{
	static const struct options options = { .id = "fuzz" };
	static struct monitor monitor; /* which the logger goes on pointing to */
	struct http_client client;
	struct server server;
	struct input piece;
	int pair[2];

	require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
	monitor = (struct monitor){ &options, saved.host, .metrics.timer_fd = -1 };
	monitor.host.log_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	config_init(&monitor.config);
	server_init(&server, -1, handle, &monitor);
	server_adopt(&server, pair[0]);
	http_client_init(&client, pair[1]);
	for (unsigned i = 0; i < PIECES_MAX && input_next_piece(input, &piece); i++)
		send_piece(&server, &client, piece);
	http_client_close(&client);
	/* A server that kept a client who has gone would end in libFuzzer's time limit. */
	while (server_is_open(&server))
		server_turn(&server, (struct pollfd[1]){ 0 }, 0);
	if (monitor.vm)
		vm_destroy(monitor.vm);
	config_free(&monitor.config);
	close_fd(&monitor.host.trace_fd);
	close_fd(&monitor.host.log_fd);
	close_fd(&monitor.host.console_output_fd);
	close_fd(&monitor.host.metrics_fd);
	close_fd(&monitor.metrics.timer_fd);
	json_decref(monitor.metrics.labels);
	json_decref(monitor.metrics.written);
	json_decref(server.last_event);
}

static void seed_request(const char *line, const char *kinds, const char *names, const char *body)
{
	autobuffer struct buffer piece = { 0 };

	buffer_printf(&piece, "%s:%s HTTP/1.1", kinds, line);
	if (*names)
		buffer_printf(&piece, "\r\n" CONTROL_DESCRIPTORS_HEADER ": %s", names);
	buffer_printf(&piece, "\n\n%s" PIECE_END, body);
	seed_text(piece.data);
}

static void seed_plain(const char *line, const char *body)
{
	seed_request(line, "", "", body);
}

static void seed_start(void)
{
	seed_plain("PUT /machine-config", "{'vcpu_count':2,'mem_size_mib':2,'smt':true}");
	seed_request("PUT /boot-source", "kk", "kernel,initrd",
		     "{'kernel_image_path':'k','initrd_path':'i','boot_args':'a -- b'}");
	seed_plain("PUT /actions", "{'action_type':'InstanceStart'}");
}

static void seed_devices(void)
{
	seed_request("PUT /drives/b", "d", "drive:b", "{'drive_id':'b','is_root_device':false}");
	seed_request("PUT /drives/a", "d", "drive:a",
		     "{'drive_id':'a','is_root_device':true,'path_on_host':'p','partuuid':'1-2',"
		     "'is_read_only':false,'cache_type':'Writeback','io_engine':'Sync',"
		     "'num_queues':2,'direct':false}");
	seed_start();
	seed_plain("PATCH /drives/a", "{'drive_id':'a','rate_limiter':{'bandwidth':"
				      "{'size':1,'refill_time':2,'one_time_burst':3}}}");
	seed_request("PATCH /drives/a", "d", "drive:a", "{'drive_id':'a','path_on_host':'q'}");
	seed_finish();

	seed_request("PUT /logger", "e", "log",
		     "{'level':'Info','show_level':true,'module':'api'}");
	seed_request("PUT /metrics", "e", "metrics", "{'emit_id':true,'properties':{'a':'b'}}");
	seed_request("PUT /serial", "e", "serial", "{}");
	seed_plain("PUT /balloon", "{'amount_mib':1,'stats_polling_interval_s':1}");
	seed_start();
	seed_plain("PATCH /balloon", "{'amount_mib':2}");
	seed_plain("GET /balloon/statistics", "");
	seed_plain("PUT /actions", "{'action_type':'FlushMetrics'}");
	seed_plain("PUT /actions", "{'action_type':'SendCtrlAltDel'}");
	seed_finish();

	seed_request(
		"PUT /network-interfaces/a", "s", "net:a",
		"{'iface_id':'a','host_dev_name':'t','guest_mac':'06:00:ac:10:00:02','mtu':99}");
	seed_plain("PUT /network-interfaces/a", "{'iface_id':'a','host_dev_name':'t'}");
	seed_start();
	seed_plain("PATCH /network-interfaces/a",
		   "{'iface_id':'a','rx_rate_limiter':{'ops':{'size':1,'refill_time':2}}}");
	seed_finish();

	seed_request("PUT /vsock", "ls", "vsock,vsock-dialer", "{'guest_cid':3,'uds_path':'v'}");
	seed_plain("PUT /entropy", "{'rate_limiter':{}}");
	seed_request("PUT /trace", "e", "trace", "{'limit_bytes':100}");
	seed_plain("PUT /affinity", "{'vcpus':[0]}");
	seed_plain("PATCH /machine-config", "{'cpu_template':'None','track_dirty_pages':false}");
	seed_finish();
}

static void seed_snapshots(void)
{
	seed_start();
	seed_plain("PATCH /vm", "{'state':'Paused'}");
	seed_request("PUT /snapshot/create", "ee", "snapshot,memory", "{'snapshot_type':'Full'}");
	seed_plain("PATCH /vm", "{'state':'Resumed'}");
	seed_finish();

	seed_request("PUT /snapshot/load", "SMdsl", "snapshot,memory,drive:a,net:a,vsock",
		     "{'mem_backend':{'backend_type':'File','backend_path':'m'},'mem_layers':['l'],"
		     "'drive_overrides':[{'drive_id':'a','path_on_host':'p'}],"
		     "'network_overrides':[{'iface_id':'a','host_dev_name':'t'}],"
		     "'vsock_override':{'uds_path':'v'},'resume_vm':false}");
	seed_request("PUT /snapshot/create", "ee", "snapshot,memory", "{'snapshot_type':'Layer'}");
	seed_request("PUT /snapshot/create", "ee", "snapshot,memory", "{'snapshot_type':'Diff'}");
	seed_plain("GET /counters", "");
	seed_plain("GET /kvm-stats", "");
	seed_finish();
}

static void make_seeds(void)
{
	static const char *const questions[] = { "GET /", "GET /version", "GET /machine-config",
						 "GET /vm/config", "GET /jail" };

	seed_devices();
	seed_snapshots();
	for (size_t i = 0; i < ARRAY_SIZE(questions); i++)
		seed_plain(questions[i], "");
	seed_finish();
	seed_text(":PUT /entropy HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r" PIECE_END
		  ":\n1\r\n}\r\n0\r\n\r\nGET / HTTP/1.0\r\n\r\n");
	seed_finish();
}

FUZZ_TARGET("control", run, make_seeds, set_up)
