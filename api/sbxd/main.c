/* sbxd starts as root, acquires what needs root, and splits into the helper and the daemon. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sysexits.h>

#include "api/programs/helper/cgroup.h"
#include "api/programs/helper/data_folder.h"
#include "api/programs/helper/local_ca.h"
#include "api/sbxd/cluster_setup.h"
#include "api/sbxd/node_keys.h"
#include "api/sbxd/recall.h"
#include "api/sbxd/supervisor.h"
#include "api/sbxd/template_series.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/config_file.h"
#include "lib/home/home.h"
#include "lib/home/node_record.h"
#include "lib/proto/walls.h"

static int publish_endpoint(int home_fd, const struct endpoint *api, struct error *err)
{
	char text[ENDPOINT_TEXT_SIZE];
	autofree char *line = xasprintf("http://%s\n", endpoint_format(api, text));

	if (replace_file_at(home_fd, HOME_ENDPOINT, line, strlen(line), 0644) < 0)
		return error_set(err, errno, "write %s in the state folder", HOME_ENDPOINT);
	return 0;
}

static int check_landlock(const struct settings *settings, struct error *err)
{
	if (settings->waive & WALL_LANDLOCK || landlock_version())
		return 0;
	error_set(err, 0, "this kernel has no Landlock, which is one of the jail's protections");
	return error_remedy(err,
			    "turn it on with the kernel's lsm= argument, or accept a weaker jail "
			    "with --waive landlock, or 'waive = landlock' in " CONFIG_FILE_NAME);
}

static int choose_walls(const struct settings *settings, const char *home, struct host *host,
			struct error *err)
{
	autofree char *waived = walls_format(settings->waive);

	if (*waived)
		log_line("sandboxes run without these protections: %s", waived);
	host->walls = WALLS_ALL & ~settings->waive;
	if (check_landlock(settings, err) < 0)
		return -1;
	return host->walls & WALL_CGROUP ? cgroup_prepare(home, err) : 0;
}

static int open_kit(struct kit *kit, struct error *err)
{
	autofree char *path = path_beside_program("../kit");
	autoclose int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0 && (kit->id = read_line_at(folder, "id")) &&
	    (kit->kernel_version = read_line_at(folder, "kernel-version")) &&
	    (kit->kernel_fd = openat(folder, "vmlinuz", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->initramfs_fd = openat(folder, "initramfs", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->modules_fd = openat(folder, "modules.ext4", O_RDONLY | O_CLOEXEC)) >= 0 &&
	    (kit->base_image_fd = openat(folder, "base.ext4", O_RDONLY | O_CLOEXEC)) >= 0) {
		kit->base_image_bytes = file_size(kit->base_image_fd);
		return 0;
	}
	error_set(err, errno, "open the guest files in %s", path);
	return error_remedy(err, "run make, or install Sandboxer again");
}

/* For tests of expiry. */
static uint64_t read_clock_ahead(void)
{
	uint64_t seconds = 0;

	text_to_number(getenv("SANDBOXER_CLOCK_AHEAD") ?: "", UINT32_MAX, &seconds);
	if (seconds)
		log_line("keys and closed accounts age by a clock that is %llu s ahead",
			 (unsigned long long)seconds);
	return seconds * NS_PER_S;
}

static int open_tool(const char *name, struct error *err)
{
	autofree char *path = path_beside_program(name);
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0) {
		error_set(err, errno, "open %s", path);
		return error_remedy(err, "run make, or install Sandboxer again");
	}
	return fd;
}

static int open_listeners(struct daemon_setup *setup, struct error *err)
{
	if ((setup->listen_fd = endpoint_listen(&setup->settings.listen, err)) < 0 ||
	    (setup->proxy_fd = endpoint_listen(&setup->settings.https, err)) < 0 ||
	    (setup->settings.api_https.address.family &&
	     (setup->api_https_fd = endpoint_listen(&setup->settings.api_https, err)) < 0))
		return -1;
	return 0;
}

/* In the data folder. Clients wait in the listener's backlog until the daemon takes them. */
static int serve(struct daemon_setup *setup, int home_fd, struct error *err)
{
	const struct settings *settings = &setup->settings;

	setup->tls_files = (struct tls_files){ settings->tls_cert, settings->tls_key };
	if (seal_key_provide(setup->seal_key, err) < 0 || cluster_setup_join(setup, err) < 0 ||
	    (!settings->tls_cert &&
	     local_ca_provide(settings->domain, home_fd, &setup->tls_files, err) < 0) ||
	    egress_ca_provide(settings, &setup->host, err) < 0 ||
	    publish_endpoint(home_fd, &settings->listen, err) < 0)
		return -1;
	return supervisor_run(setup, err);
}

static int run(const struct options *options, const char *home, struct daemon_setup *setup,
	       struct error *err)
{
	if (geteuid() != 0)
		return error_set(err, 0,
				 "sbxd needs root to start; 'sbx up' asks for it with sudo, and "
				 "'sbx up --emulate' does without");
	if (options->is_service && service_find_user(&setup->user, err) < 0)
		return -1;

	autofree char *data =
		options->data ? xstrdup(options->data) : xasprintf("%s/%s", home, HOME_DATA);
	autoclose int home_fd = home_open(home, err);

	if (home_fd < 0 || home_lock(home_fd, err) < 0 ||
	    (options->record && node_record_store(home_fd, options->record, err) < 0) ||
	    open_kit(&setup->host.kit, err) < 0 ||
	    (setup->host.image_program_fd = open_tool("sbx-image", err)) < 0 ||
	    (setup->host.courier_fd = open_tool("sbx-courier", err)) < 0 ||
	    (setup->host.inspector_fd = open_tool("sbx-inspect", err)) < 0 ||
	    (setup->host.egress_fd = open_tool("sbx-egress", err)) < 0 ||
	    (setup->host.bucket_fd = open_tool("sbx-bucket", err)) < 0 ||
	    cluster_setup_prepare(setup, home_fd, err) < 0 ||
	    choose_walls(&setup->settings, home, &setup->host, err) < 0 ||
	    owner_key_provide(home_fd, setup->owner_key_hash, err) < 0 ||
	    (options->is_service && service_share_home(home_fd, &setup->user, err) < 0) ||
	    open_listeners(setup, err) < 0 ||
	    data_folder_enter(data, &setup->user, &setup->host.reflinks, err) < 0)
		return -1;
	template_series_choose(&setup->host, &setup->settings);
	setup->host.ends_with_daemon = setup->host.emulated && options->data;
	setup->host.trims_storage = data_folder_has_storage_file() || setup->host.ends_with_daemon;

	int result = serve(setup, home_fd, err);

	unlinkat(home_fd, HOME_ENDPOINT, 0);
	data_folder_leave();
	return result;
}

static char *choose_home(const struct options *options, struct error *err)
{
	if (options->home || options->is_service)
		return xstrdup(options->home ?: SERVICE_HOME);
	return home_path_of_user(err);
}

/* The service has only its config file to go by. */
static int configure(struct options *options, const char *home, struct daemon_setup *setup,
		     struct error *err)
{
	bool recalls = !options->is_service && !options->only_checks;

	if ((recalls && recall_restrictions(options, home, err) < 0) ||
	    options_apply(options, home, &setup->settings, err) < 0)
		return -1;
	/* A package does not restart a service that fails the check. */
	return options->is_service ? check_landlock(&setup->settings, err) : 0;
}

int main(int argc, char **argv)
{
	static struct daemon_setup setup = { .user = { DAEMON_UID, DAEMON_UID },
					     .api_https_fd = -1 };
	static struct options options;
	struct rlimit files;
	struct error err;

	options_parse(&options, argc, argv);
	fill_standard_descriptors();
	/* The journal has times of its own. */
	log_init("sbxd", !options.only_checks && !(options.is_service && getenv("JOURNAL_STREAM")));
	umask(077);
	signal(SIGPIPE, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	setup.host.cpus = sysconf(_SC_NPROCESSORS_ONLN);
	setup.host.emulated = text_equal(getenv("SANDBOXER_LAB") ?: "", "emulated");
	setup.host.clock_ahead_ns = read_clock_ahead();

	autofree char *home = choose_home(&options, &err);

	if (home && configure(&options, home, &setup, &err) < 0) {
		log_line("%s", err.text);
		/* systemd is told not to try again after this status. */
		return options.is_service || options.only_checks ? EX_CONFIG : 1;
	}

	bool succeeded = home && (options.only_checks || run(&options, home, &setup, &err) == 0);

	cgroup_finish();
	if (succeeded)
		return 0;
	log_line("%s", err.text);
	return 1;
}
