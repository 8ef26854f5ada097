#include "tools/cli/local/local_daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "lib/home/node_record.h"
#include "lib/home/restrictions.h"
#include "tools/cli/client/client.h"
#include "tools/cli/local/host.h"
#include "tools/cli/local/node_settings.h"
#include "tools/cli/local/private_settings.h"
#include "tools/cli/local/root_access.h"
#include "tools/cli/local/subprocess.h"

#define START_SECONDS 300
#define STOP_SECONDS 1800 /* every sandbox's memory is saved first */
#define ARGS_MAX (24 + NODE_FLAGS_MAX)
#define POLL_US 20000
#define LOG_SHOWN_MAX 900
#define LOG_KEPT_MAX (8 * MIB)

static bool has_file(const char *home, const char *name)
{
	autofree char *path = xasprintf("%s/%s", home, name);

	return access(path, F_OK) == 0;
}

/* State that was made in the emulated host is only to be had there. */
bool local_daemon_needs_emulation(const char *home)
{
	return !host_has_virtualization() ||
	       (has_file(home, HOME_LAB_DISK) && !has_file(home, HOME_DATA));
}

/* The flags that sbx up and sbxd share. Gives the end of argv, and frees nothing. */
static char **add_shared_flags(char **argv, const struct up_options *options)
{
	return node_settings_add_flags(node_settings_add_flags(argv, options->once),
				       options->settings);
}

static int start_through_sudo(const char *home, bool emulate, const struct up_options *options,
			      struct error *err)
{
	autofree char *setting = xasprintf("SANDBOXER_HOME=%s", home);
	autofree char *self = path_beside_program("sbx");
	char *argv[ARGS_MAX] = { "sudo", "env", setting, self, "up" }, **end = argv + 5;
	const char *port = text_after(text_field(options->settings, "listen"), LOOPBACK ":");

	if (port)
		*end++ = xasprintf("--port=%s", port);
	json_object_del(options->settings, "listen");
	end = add_shared_flags(end, options);
	if (options->emulate)
		*end = "--emulate";
	log_line("the daemon needs root to start; asking sudo");
	if (subprocess_succeeds(argv, SHOW_ERRORS))
		return 1;

	autofree char *command = xasprintf("sudo env %s %s up", setting, self);

	return root_access_explain(command, emulate, err);
}

/* In a child, which never returns. */
static void exec_daemon(const char *home, int home_fd, bool emulate,
			const struct up_options *options, const struct config_file *config)
{
	char *argv[ARGS_MAX] = { 0 }, **end = argv;
	struct error err;

	if (emulate) {
		/* sbxd's own lock is one in the lab's kernel, so out here the lab holds it. */
		if (home_lock(home_fd, &err) < 0) {
			log_line("%s", err.text);
			_exit(1);
		}
		if (geteuid() != 0)
			end = root_access_add_namespace(end);
		*end++ = path_beside_program("../../tools/lab");
		*end++ = xasprintf("--daemon=%s", home);
		*end++ = xasprintf("--state=%s/%s", home, HOME_LAB_DISK);
		*end++ = xasprintf("--grace=%d", STOP_SECONDS);
		end = node_settings_add_lab_flags(end, options->settings, config);
		*end++ = "--";
	} else if (nonempty_variable("LAB_OFFLINE")) {
		/* This lab reaches no other machine as it is, and its namespaces stand in for them.
		 */
		json_object_del(options->settings, "offline");
	}
	*end++ = path_beside_program("sbxd");
	*end++ = "--home";
	*end++ = xstrdup(home);
	if (emulate)
		*end++ = "--data=/var/lib/lab/data";
	add_shared_flags(end, options);
	execvp(argv[0], argv);
	log_line("run %s: %m", argv[0]);
	_exit(1);
}

static int open_log(int home_fd, struct error *err)
{
	struct stat st;

	if (fstatat(home_fd, HOME_LOG, &st, 0) == 0 && (uint64_t)st.st_size > LOG_KEPT_MAX)
		renameat(home_fd, HOME_LOG, home_fd, HOME_LOG ".old");

	int fd = openat(home_fd, HOME_LOG, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC,
			0600);

	if (fd < 0 || fstat(home_fd, &st) < 0 ||
	    (geteuid() == 0 && fchown(fd, st.st_uid, st.st_gid) < 0))
		return error_set(err, errno, "open %s in the state folder", HOME_LOG);
	return fd;
}

static pid_t spawn_daemon(const char *home, int home_fd, int log_fd, bool emulate,
			  const struct up_options *options, const struct config_file *config)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	setsid();
	dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
	dup2(log_fd, STDOUT_FILENO);
	dup2(log_fd, STDERR_FILENO);
	/* A pipe that our caller waits on must not live on in the daemon. */
	close_range(3, ~0u, CLOSE_RANGE_CLOEXEC);
	exec_daemon(home, home_fd, emulate, options, config);
	return -1;
}

/* With no key, since the owner's account may have been closed, or a cluster's database be away. */
static bool answers(const char *home)
{
	struct call health = { "GET", "/v1/health", .timeout_seconds = START_SECONDS };
	struct client client;
	struct error ignored;
	bool answered = client_for_home(&client, home, &ignored) == 0;

	if (answered) {
		*client.key = '\0';
		answered = client_call(&client, &health, &ignored) == 0;
	}
	json_decref(health.answer);
	client_free(&client);
	return answered;
}

static int explain_failure(int log_fd, int64_t from, struct error *err)
{
	int64_t size = file_size(log_fd);
	char text[LOG_SHOWN_MAX];
	size_t len = MIN(MAX(size - from, 0), LOG_SHOWN_MAX);

	if (pread_full(log_fd, text, len, size - len) < 0)
		len = 0;
	return error_set(
		err, 0,
		"the daemon did not start; 'sbx doctor' checks this machine. It said:\n%.*s",
		(int)(len ? len - 1 : 0), text);
}

/* sbxd knows what the values mean. Asking it now spares the wait for an emulated host. */
static int check_settings(const char *home, const json_t *settings, struct error *err)
{
	autofree char *sbxd = path_beside_program("sbxd");
	char *argv[ARGS_MAX] = { sbxd, "--check", xasprintf("--home=%s", home) };

	node_settings_add_flags(argv + 3, settings);
	if (!subprocess_succeeds(argv, SHOW_ERRORS))
		return error_set(err, 0, "the daemon was not started; correct that setting");
	return 0;
}

/* Restrictions are stored before the daemon starts, since it goes on if we are interrupted. */
static int settle(const char *home, int home_fd, json_t *record, json_t *settings,
		  struct config_file *config, struct error *err)
{
	autojson json_t *before = json_deep_copy(record);
	autojson json_t *asked = json_pack("{so}", "given", json_deep_copy(settings));

	if (restrictions_settle(record, settings, home, config, err) < 0)
		return -1;

	bool has_changed = !json_equal(before, record);
	autofree char *kept = restrictions_beyond(asked, settings);

	if (((has_changed || config->count) && check_settings(home, settings, err) < 0) ||
	    (has_changed && node_record_store(home_fd, record, err) < 0))
		return -1;
	if (*kept)
		log_line("keeping %s from before; lift with --online, --unblock or --forget", kept);
	return 0;
}

static int start_here(const char *home, int home_fd, bool emulate, const struct up_options *options,
		      json_t *record, struct error *err)
{
	uint64_t deadline = clock_deadline(START_SECONDS * 1000);
	autoconfig struct config_file config = { 0 };
	struct up_options settled = *options;

	if (settle(home, home_fd, record, options->settings, &config, err) < 0)
		return -1;

	autojson json_t *chosen = node_settings_choose_ports(
		json_object_get(record, "chosen"), options->settings, &config, emulate, err);
	autoclose int log_fd = chosen ? open_log(home_fd, err) : -1;

	if (log_fd < 0)
		return -1;
	settled.settings = chosen;

	int64_t log_start = file_size(log_fd);

	if (emulate)
		log_line("%sstarting the daemon in an emulated host, where all is some 20 times "
			 "slower",
			 host_has_virtualization() ? "" : "this CPU has no virtualization; ");
	unlinkat(home_fd, HOME_ENDPOINT, 0);

	pid_t pid = spawn_daemon(home, home_fd, log_fd, emulate, &settled, &config);

	if (pid < 0)
		return error_set(err, errno, "start the daemon");
	for (; waitpid(pid, NULL, WNOHANG) == 0; usleep(POLL_US)) {
		if (answers(home)) {
			json_object_set(record, "given", options->settings);
			json_object_set(record, "chosen", chosen);
			return node_record_store(home_fd, record, err) ?: 1;
		}
		if (!clock_ms_until(deadline)) {
			kill(pid, SIGKILL);
			break;
		}
	}
	return explain_failure(log_fd, log_start, err);
}

/* One that has the lock and does not answer is on its way up or down. */
static bool is_running(const char *home, int home_fd)
{
	uint64_t deadline = clock_deadline(START_SECONDS * 1000);

	for (; home_lock_holder(home_fd) >= 0; usleep(POLL_US))
		if (answers(home) || !clock_ms_until(deadline))
			return true;
	return false;
}

/* One that we started would be outside the service's unit, and could spoil a backup. */
static int require_service(struct error *err)
{
	autoclose int home_fd = open(SERVICE_HOME, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (is_running(SERVICE_HOME, home_fd))
		return 0;
	return error_set(err, 0,
			 "the service is not running; run 'sudo systemctl start sandboxer', or set "
			 "SANDBOXER_HOME to a folder for a daemon of your own");
}

/* Success would tell a script that it is restricted as it asked. */
static int require_in_force(const char *home, const json_t *settings, struct error *err)
{
	autojson json_t *record = node_record_load(home, err);
	autofree char *missing = record ? restrictions_beyond(record, settings) : NULL;

	if (missing && *missing)
		return error_set(err, 0,
				 "the daemon is running already, without %s; run 'sbx down', and "
				 "then this again",
				 missing);
	return missing ? 0 : -1;
}

int local_daemon_start(const char *home, const struct up_options *options, struct error *err)
{
	if (home_belongs_to_service(home) && json_object_size(options->settings))
		return error_set(err, 0,
				 "the service takes no options from here; put them in "
				 "/etc/sandboxer/" CONFIG_FILE_NAME ", and restart it");
	if (home_belongs_to_service(home))
		return require_service(err);

	autoclose int home_fd = home_open(home, err);
	autofree char *absolute = realpath(home, NULL);

	if (home_fd < 0 || !absolute)
		return home_fd < 0 ? -1 : error_set(err, errno, "find %s", home);

	bool emulate = options->emulate || local_daemon_needs_emulation(home);
	bool needs_sudo = geteuid() != 0 && !(emulate && root_access_can_be_spared(home_fd));

	if (!needs_sudo)
		flock(home_fd, LOCK_EX); /* of several commands that start it at once, one does */
	if (is_running(absolute, home_fd))
		return options->settings ? require_in_force(absolute, options->settings, err) : 0;

	autojson json_t *record = node_record_load(absolute, err);
	autojson json_t *settings =
		json_deep_copy(options->settings ?: json_object_get(record, "given"));
	struct up_options complete = *options;

	if (!record)
		return -1;
	if (emulate && json_object_get(settings, "database"))
		return error_set(err, 0,
				 "no other node could reach an emulated host; a cluster needs "
				 "machines with KVM");
	complete.settings = settings;

	autojson json_t *before = private_settings_store(home_fd, settings, err);
	int result = !before	  ? -1
		     : needs_sudo ? start_through_sudo(absolute, emulate, &complete, err)
				  : start_here(absolute, home_fd, emulate, &complete, record, err);

	if (result < 0)
		private_settings_put_back(home_fd, before);
	return result;
}

int local_daemon_stop(const char *home, bool keeps_sandboxes_running, struct error *err)
{
	autoclose int home_fd = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	autojson json_t *body = json_pack("{sb}", "keepRunning", keeps_sandboxes_running);
	struct call shutdown = { "POST", "/v1/shutdown", .body = body, .timeout_seconds = 60 };
	uint64_t deadline = clock_deadline(STOP_SECONDS * 1000);
	pid_t holder = home_lock_holder(home_fd);
	struct client client;

	if (holder < 0)
		return 0;

	bool asked = client_for_home(&client, home, err) == 0 &&
		     client_call(&client, &shutdown, err) == 0;

	client_free(&client);
	if (!asked && keeps_sandboxes_running)
		return -1;
	if (!asked && (holder == 0 || (kill(holder, SIGTERM) < 0 && errno != ESRCH)))
		return error_remedy(err, "send SIGTERM to sbxd as root");
	for (; home_lock_holder(home_fd) >= 0; usleep(POLL_US))
		if (!clock_ms_until(deadline))
			return error_set(err, 0, "the daemon is still stopping; see %s/%s", home,
					 HOME_LOG);
	return 1;
}
