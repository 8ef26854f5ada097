/* sbxd starts as root, acquires what needs root, and splits into the helper and the daemon. */
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "api/auth/keys.h"
#include "api/helper/cgroup.h"
#include "api/helper/data_folder.h"
#include "api/helper/supervisor.h"
#include "api/http/listener.h"
#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/home.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/version.h"
#include "lib/walls.h"

static const char usage[] =
	"Usage: sbxd [--home DIR] [--data DIR] [--listen ADDRESS:PORT] [--waive WALL,...]\n"
	"            [--overcommit RATIO] [--template-limit MIB]\n"
	"\n"
	"The Sandboxer daemon, in the foreground. Start it as root; 'sbx up' does.\n"
	"\n"
	"  --home DIR             where clients find its URL and key (SANDBOXER_HOME)\n"
	"  --data DIR             where it keeps its database and disks (DIR/data)\n"
	"  --listen ADDRESS:PORT  default 127.0.0.1 and a free port\n"
	"  --waive WALL,...       run sandboxes without these walls of the jail\n"
	"  --overcommit RATIO     running sandboxes may have this many times the host's\n"
	"                         memory; default 2, and 16 in the lab\n"
	"  --template-limit MIB   templates are evicted beyond this size; default 8192\n"
	"  --help, --version\n";

struct options {
	const char *home, *data, *listen, *waive, *overcommit, *template_limit;
};

static void parse_options(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "home", required_argument, NULL, 'H' },
		{ "data", required_argument, NULL, 'd' },
		{ "listen", required_argument, NULL, 'l' },
		{ "waive", required_argument, NULL, 'w' },
		{ "overcommit", required_argument, NULL, 'o' },
		{ "template-limit", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};

	for (int flag; (flag = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		switch (flag) {
		case 'H':
			options->home = optarg;
			break;
		case 'd':
			options->data = optarg;
			break;
		case 'l':
			options->listen = optarg;
			break;
		case 'w':
			options->waive = optarg;
			break;
		case 'o':
			options->overcommit = optarg;
			break;
		case 't':
			options->template_limit = optarg;
			break;
		case 'h':
		case 'v':
			fputs(flag == 'h' ? usage : "sbxd " SANDBOXER_VERSION "\n", stdout);
			exit(0);
		default:
			fputs("See sbxd --help.\n", stderr);
			exit(2);
		}
	}
	if (optind < argc) {
		fprintf(stderr, "sbxd: unexpected argument %s; see sbxd --help\n", argv[optind]);
		exit(2);
	}
}

static int publish_endpoint(int home_fd, const char *url, struct error *err)
{
	autofree char *line = xasprintf("%s\n", url);

	if (replace_file_at(home_fd, HOME_ENDPOINT, line, strlen(line), 0644) < 0)
		return error_set(err, errno, "write %s in the state folder", HOME_ENDPOINT);
	return 0;
}

/* Landlock is the one wall that a kernel may lack without the operator having to say so. */
static int choose_walls(const char *waive, unsigned *walls, struct error *err)
{
	unsigned waived = 0;

	if (walls_parse(waive, &waived, err) < 0)
		return error_prefix(err, "--waive");
	if (waived)
		log_line("sandboxes run without these walls: %s", waive);
	*walls = WALLS_ALL & ~waived & ~(landlock_version() ? 0 : WALL_LANDLOCK);
	return *walls & WALL_CGROUP ? cgroup_prepare(err) : 0;
}

static int choose_limits(const struct options *options, struct daemon_setup *setup,
			 struct error *err)
{
	/* The lab's host is small, and idle sandboxes use little of what they are promised. */
	const char *text = options->overcommit ?: getenv("SANDBOXER_LAB") ? "16" : "2";
	char *end;
	double ratio = strtod(text, &end);

	if (*end || !(ratio > 0 && ratio <= 1000))
		return error_set(err, 0, "--overcommit takes a number above 0 and up to 1000");
	setup->memory_limit_mib = (uint64_t)((double)host_memory_mib() * ratio);
	if (!text_to_number(options->template_limit, UINT32_MAX, &setup->template_limit_mib))
		return error_set(err, 0, "--template-limit takes a number of MiB");
	return 0;
}

static int open_image_tool(struct error *err)
{
	autofree char *path = path_beside_program("sbx-image");
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0) {
		error_set(err, errno, "open %s", path);
		return error_remedy(err, "run make");
	}
	return fd;
}

static int run(const struct options *options, struct error *err)
{
	autofree char *home = options->home ? xstrdup(options->home) : home_path(err);
	struct daemon_setup setup = { .emulated = text_equal(getenv("SANDBOXER_LAB") ?: "",
							     "emulated") };
	char url[LISTENER_URL_SIZE];

	if (!home)
		return -1;
	if (geteuid() != 0)
		return error_set(err, 0,
				 "sbxd needs root to start; 'sbx up' asks for it with sudo");

	autofree char *data =
		options->data ? xstrdup(options->data) : xasprintf("%s/%s", home, HOME_DATA);
	autoclose int home_fd = home_open(home, err);

	if (home_fd < 0 || home_lock(home_fd, err) < 0 || kit_open(&setup.kit, err) < 0 ||
	    (setup.image_tool_fd = open_image_tool(err)) < 0 ||
	    choose_limits(options, &setup, err) < 0 ||
	    choose_walls(options->waive, &setup.walls, err) < 0 ||
	    keys_provide_owner_key(home_fd, setup.owner_key_hash, err) < 0 ||
	    (setup.listen_fd = listener_open(options->listen, url, err)) < 0 ||
	    data_folder_enter(data, &setup.reflinks, err) < 0)
		return -1;

	/* From here on, clients wait in the listener's backlog until the daemon takes them. */
	int result = publish_endpoint(home_fd, url, err) ?: supervisor_run(&setup, err);

	unlinkat(home_fd, HOME_ENDPOINT, 0);
	data_folder_leave();
	return result;
}

int main(int argc, char **argv)
{
	struct options options = { .listen = "127.0.0.1:0", .waive = "", .template_limit = "8192" };
	struct rlimit files;
	struct error err;

	parse_options(&options, argc, argv);
	fill_standard_descriptors();
	log_init("sbxd", true);
	umask(077);
	signal(SIGPIPE, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if (run(&options, &err) == 0)
		return 0;
	log_line("%s", err.text);
	return 1;
}
