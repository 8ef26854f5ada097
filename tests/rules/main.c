/*
 * The daemon without root, for the tests in this folder. They play the root helper and sbx-net, and
 * hand it the sockets that FAKE_HOST_SOCKETS lists.
 */
#include <fcntl.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "api/base/loop.h"
#include "api/programs/helper/local_ca.h"
#include "api/sbxd/cluster_setup.h"
#include "api/sbxd/node_keys.h"
#include "api/sbxd/options.h"
#include "api/sbxd/template_series.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/home/home.h"
#include "lib/proto/walls.h"

/* Only AddressSanitizer has these. */
#pragma weak __lsan_disable
#pragma weak __lsan_enable

typeof(sqlite3_wal_checkpoint_v2) __wrap_sqlite3_wal_checkpoint_v2,
	__real_sqlite3_wal_checkpoint_v2;

static bool has_loop_begun;
/* A write that meets the end of a checkpoint starts the log anew, and SQLite syncs its header. */
static atomic_bool may_start_log;

int __wrap_sqlite3_wal_checkpoint_v2(sqlite3 *db, const char *name, int mode, int *logged,
				     int *moved)
{
	may_start_log = gettid() != getpid();
	return __real_sqlite3_wal_checkpoint_v2(db, name, mode, logged, moved);
}

static void note_loop(evutil_socket_t fd, short what, void *unused)
{
	has_loop_begun = true;
}

static void refuse_on_loop(const char *call)
{
	if (gettid() != getpid() || !has_loop_begun || event_base_got_exit(loop_base()))
		return;
	log_line("the event loop has called %s", call);
	abort();
}

/* These take the place of libc's, for SQLite too. So every test shows that the loop never waits. */
int fsync(int fd)
{
	refuse_on_loop("fsync");
	return syscall(SYS_fsync, fd);
}

/* Only the database uses it. A test holds it up or fails it with a file in the data folder. */
int fdatasync(int fildes)
{
	if (gettid() == getpid() && !atomic_exchange(&may_start_log, false))
		refuse_on_loop("fdatasync");
	while (gettid() != getpid() && access("syncs-wait", F_OK) == 0)
		usleep(1000);
	if (access("syncs-fail", F_OK) < 0)
		return syscall(SYS_fdatasync, fildes);
	errno = EIO;
	return -1;
}

pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
	refuse_on_loop("waitpid");
	return syscall(SYS_wait4, pid, stat_loc, options, NULL);
}

/* The daemon keeps its settings for as long as it runs, so they are no leak. */
static int apply_options(const struct options *options, struct daemon_setup *setup,
			 struct error *err)
{
	if (__lsan_disable)
		__lsan_disable();

	int result = options_apply(options, options->home, &setup->settings, err);

	if (__lsan_enable)
		__lsan_enable();
	return result;
}

/* Likewise. */
static int join_cluster(struct daemon_setup *setup, int home_fd, struct error *err)
{
	if (__lsan_disable)
		__lsan_disable();

	int result = cluster_setup_prepare(setup, home_fd, err) ?: cluster_setup_join(setup, err);

	if (__lsan_enable)
		__lsan_enable();
	return result;
}

static int open_tool(const char *relative_path, struct error *err)
{
	autofree char *path = path_beside_program(relative_path);
	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? error_set(err, errno, "open %s", path) : fd;
}

/* No fake guest reads it, and a small one is quick to copy. */
static struct kit fake_kit(void)
{
	int fd = file_in_memory("kit", 3);

	return (struct kit){ fd, fd, fd, fd, 3, getenv("FAKE_KIT_ID"), "6.1.0" };
}

static int run(const struct options *options, struct daemon_setup *setup, struct error *err)
{
	int home_fd, helper_fd, net_fd;

	if (sscanf(getenv("FAKE_HOST_SOCKETS") ?: "", "%d %d %d %d", &helper_fd, &net_fd,
		   &setup->listen_fd, &setup->proxy_fd) != 4)
		return error_set(err, 0, "this is for the tests in tests/rules, which start it");
	if (apply_options(options, setup, err) < 0 ||
	    (home_fd = home_open(options->home, err)) < 0 || home_lock(home_fd, err) < 0 ||
	    (setup->host.image_program_fd = open_tool("../bin/sbx-image", err)) < 0 ||
	    (setup->host.courier_fd = open_tool("../bin/sbx-courier", err)) < 0 ||
	    (setup->host.inspector_fd = open_tool("../bin/sbx-inspect", err)) < 0 ||
	    (setup->host.egress_fd = open_tool(getenv("FAKE_HOST_EGRESS") ?: "sbx-egress", err)) <
		    0 ||
	    (setup->host.bucket_fd = open_tool("../bin/sbx-bucket", err)) < 0 ||
	    (setup->settings.api_https.address.family &&
	     (setup->api_https_fd = endpoint_listen(&setup->settings.api_https, err)) < 0) ||
	    owner_key_provide(home_fd, setup->owner_key_hash, err) < 0 ||
	    seal_key_provide(setup->seal_key, err) < 0 || join_cluster(setup, home_fd, err) < 0 ||
	    egress_ca_provide(&setup->settings, &setup->host, err) < 0)
		return -1;
	setup->tls_files = (struct tls_files){ setup->settings.tls_cert, setup->settings.tls_key };
	if (!setup->settings.tls_cert &&
	    local_ca_provide(setup->settings.domain, home_fd, &setup->tls_files, err) < 0)
		return -1;
	setup->host.kit = fake_kit();
	template_series_choose(&setup->host, &setup->settings);
	setup->host.cpus = atoi(getenv("FAKE_HOST_CPUS") ?: "2");
	setup->host.walls = WALLS_ALL & ~setup->settings.waive;
	setup->host.clock_ahead_ns = atoll(getenv("SANDBOXER_CLOCK_AHEAD") ?: "0") * NS_PER_S;
	event_base_once(loop_base(), -1, EV_TIMEOUT, note_loop, NULL, NULL);
	return daemon_run(setup, helper_fd, net_fd, err);
}

int main(int argc, char **argv)
{
	static struct daemon_setup setup = { .api_https_fd = -1 };
	static struct options options;
	struct error err;

	options_parse(&options, argc, argv);
	log_init("sbxd", true);
	signal(SIGPIPE, SIG_IGN);
	if (run(&options, &setup, &err) == 0)
		return 0;
	log_line("%s", err.text);
	return 1;
}
