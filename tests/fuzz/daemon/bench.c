#include "tests/fuzz/daemon/bench.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "api/base/loop.h"
#include "api/core/callers.h"
#include "api/core/upkeep/start.h"
#include "api/gateway/dns_relay.h"
#include "api/model/paths.h"
#include "api/node/programs/net_client.h"
#include "api/sbxd/daemon.h"
#include "api/sbxd/settings.h"
#include "api/store/db.h"
#include "api/store/sandbox_rows.h"
#include "lib/base/unixsock.h"

#define JOBS_MAX 256
#define TURNS_MAX 1000

typeof(dns_relay_start) __wrap_dns_relay_start;
typeof(event_base_dispatch) __wrap_event_base_dispatch;
typeof(core_finish) __wrap_core_finish;
typeof(store_close) __wrap_store_close;
typeof(store_await_sync) __wrap_store_await_sync;
typeof(net_call) __wrap_net_call;
typeof(job_start) __wrap_job_start;
typeof(unix_connect) __wrap_unix_connect;

static struct core *core;
static struct daemon_setup setup;
static struct bench current;
static sqlite3 *pristine_db;
static int64_t pristine_changes;
static struct job *jobs[JOBS_MAX];
static unsigned job_count;
static int our_folder, daemon_folder;

/* These four have daemon_run return with the daemon ready, and tell us where it is. */
void __wrap_dns_relay_start(struct core *started, const struct fd_list *sockets)
{
	core = started;
}

int __wrap_event_base_dispatch(struct event_base *base)
{
	return 0;
}

void __wrap_core_finish(struct core *finished)
{
}

void __wrap_store_close(struct store *store)
{
}

void __wrap_store_await_sync(struct store *store, struct waiter *waiter)
{
	waiter->on_done(waiter, NULL);
}

/* Jobs never run, so this is only asked to describe the network. */
int __wrap_net_call(struct net_client *client, struct net_request *request, const char *id,
		    struct net_reply *reply, struct fd_list *fds, struct error *err)
{
	*reply = (struct net_reply){ 0 };
	return cidr_parse("10.207.0.0/19", &reply->facts.subnet, err);
}

void __wrap_job_start(struct job *job)
{
	require(job_count < JOBS_MAX);
	jobs[job_count++] = job;
}

int __wrap_unix_connect(const char *path)
{
	int pair[2];

	require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
	close_fd(&current.agent_fd);
	current.agent_fd = pair[1];
	if (current.agent_script) {
		send(pair[1], current.agent_script->data, current.agent_script->len, 0);
		shutdown(pair[1], SHUT_WR);
	}
	return pair[0];
}

static void copy_db(sqlite3 *to, sqlite3 *from)
{
	sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");

	require(backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE);
	sqlite3_backup_finish(backup);
	pristine_changes = sqlite3_total_changes64(core->store->db);
	core->store->access_changes++;
}

static void add_sandbox(void)
{
	struct error err;
	struct caller caller;
	struct sandbox_row row = { .id = BENCH_SANDBOX_ID,
				   .name = "box",
				   .state = SANDBOX_RUNNING };

	spec_init(&row.spec);
	require(caller_from_key(core, BENCH_KEY, &caller, &err) == 1);
	row.account = caller.account.serial;
	require(sandbox_rows_insert(core->store, &row, 1, &err) == 0 &&
		sandbox_rows_set_state(core->store, &row, 0, &err) == 0);
	sandbox_row_free(&row);
}

/*
 * The folder is in memory, where a sync costs nothing. It is removed once the database is open, so
 * no name that the fuzzer makes up can be created in it.
 */
void bench_set_up(void)
{
	static const char *const db_files[] = { PATH_DB, PATH_DB "-wal", PATH_DB "-shm",
						PATH_DB_RESERVE };
	char folder[] = "/dev/shm/sbx-fuzz-XXXXXX";
	struct error err;

	our_folder = open(".", O_PATH | O_CLOEXEC);
	require(mkdtemp(folder) && chdir(folder) == 0 && mkdir(PATH_DB_FOLDER, 0700) == 0);
	daemon_folder = open(".", O_PATH | O_CLOEXEC);
	setup = (struct daemon_setup){ .listen_fd = fuzz_listener(),
				       .api_https_fd = -1,
				       .proxy_fd = fuzz_listener(),
				       .host.kit = { .id = "kit", .kernel_version = "1" } };
	settings_apply_defaults(&setup.settings, false);
	setup.settings.ssh.port = 0;
	SHA256((const uint8_t *)BENCH_KEY, strlen(BENCH_KEY), setup.owner_key_hash);
	require(daemon_run(&setup, -1, -1, &err) == 0);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);

	add_sandbox();
	require(sqlite3_open(":memory:", &pristine_db) == SQLITE_OK);
	copy_db(pristine_db, core->store->db);
	for (size_t i = 0; i < ARRAY_SIZE(db_files); i++)
		unlink(db_files[i]);
	require(rmdir(PATH_DB_FOLDER) == 0 && rmdir(folder) == 0 && fchdir(our_folder) == 0);
}

struct bench *bench_begin(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t len = sizeof(address);

	require(getsockname(setup.listen_fd, (struct sockaddr *)&address, &len) == 0);
	require(connect(fd, (struct sockaddr *)&address, len) == 0 && fchdir(daemon_folder) == 0);
	current = (struct bench){ .agent_fd = -1 };
	http_client_init(&current.client, fd);
	return &current;
}

static bool fail_a_job(void)
{
	struct error failure;

	if (!job_count)
		return false;

	struct job *job = jobs[--job_count];

	error_set(&failure, EAGAIN, "start a job");
	job->done(job, &failure);
	return true;
}

void bench_settle(struct bench *bench)
{
	static char requests[256 * KIB];
	bool busy = true;

	for (unsigned turns = 0; busy; turns++) {
		require(turns < TURNS_MAX);
		event_base_loop(loop_base(), EVLOOP_NONBLOCK);
		busy = http_client_read(&bench->client) ||
		       read(bench->agent_fd, requests, sizeof(requests)) > 0 || fail_a_job();
	}
}

void bench_send(struct bench *bench, struct input piece)
{
	autobuffer struct buffer bytes = http_client_compose(&bench->client, piece);

	send(bench->client.fd, bytes.data, bytes.len, 0);
	bench_settle(bench);
}

void bench_send_as_agent(struct bench *bench, const void *data, size_t len)
{
	send(bench->agent_fd, data, len, 0);
	bench_settle(bench);
}

void bench_end(struct bench *bench)
{
	http_client_close(&bench->client);
	bench_settle(bench);
	close_fd(&bench->agent_fd);
	bench_settle(bench);
	require(TAILQ_EMPTY(&core->sandboxes));
	core->stopping = false;
	if (sqlite3_total_changes64(core->store->db) != pristine_changes)
		copy_db(core->store->db, pristine_db);
	require(fchdir(our_folder) == 0);
}
