#include "vmm/config/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "vmm/config/config.h"
#include "vmm/config/left_out.h"

static const char usage[] =
	"Usage: sbx-vmm --api-sock PATH [--config-file FILE] [OPTIONS]\n"
	"       sbx-vmm --no-api --config-file FILE [OPTIONS]\n"
	"       sbx-vmm --api-fd N [OPTIONS]\n"
	"\n"
	"Runs one KVM microVM. Its serial console is standard input and output.\n"
	"\n"
	"  --api-sock PATH        create the control socket at PATH\n"
	"  --api-fd N             serve the listening socket N, and open no paths\n"
	"  --config-file FILE     configure the VM from FILE and start it\n"
	"  --no-api               have no control socket\n"
	"  --id ID                the name in GET / and in messages\n"
	"  --enable-pci           put virtio devices on PCI, which is faster than MMIO\n"
	"  --no-keyboard          leave out the keyboard, and with it SendCtrlAltDel\n"
	"  --fixed-drives         refuse another disk for a drive, which narrows io_uring\n"
	"  --console-limit BYTES  the most to write if standard output is a file (8 MiB)\n"
	"  --log-path PATH        as PUT /logger, with --level LEVEL, --module NAME,\n"
	"                         --show-level and --show-log-origin\n"
	"  --metrics-path PATH    as PUT /metrics\n"
	"  --describe             print what a guest and the monitor can reach, as JSON\n"
	"  --help, --version\n"
	"\n"
	"The jail's protections are seccomp, uid, namespaces, cgroup, landlock and limits.\n"
	"It refuses to run if one cannot be applied, unless you waive that. The cgroup\n"
	"takes --cgroup, and the uid takes root. GET /jail lists those that are in force.\n"
	"\n"
	"  --uid N                run as user and group N instead of a derived one\n"
	"  --cgroup DIR           join this cgroup (v2), whose limits you have set\n"
	"  --require NAME,...     insist on these too, such as uid without root\n"
	"  --waive NAME,...       leave these out\n"
	"  --no-seccomp           the same as --waive seccomp\n"
	"\n"
	"Exit status: 0 power-off or reboot, 1 error, 2 usage, 3 kernel panic, 128+N signal.\n";

static const struct option known[] = {
	{ "api-sock", required_argument, NULL, 's' },
	{ "api-fd", required_argument, NULL, 'f' },
	{ "config-file", required_argument, NULL, 'c' },
	{ "no-api", no_argument, NULL, 'n' },
	{ "id", required_argument, NULL, 'i' },
	{ "enable-pci", no_argument, NULL, 'p' },
	{ "no-keyboard", no_argument, NULL, 'k' },
	{ "fixed-drives", no_argument, NULL, 'F' },
	{ "console-limit", required_argument, NULL, 'l' },
	{ "uid", required_argument, NULL, 'u' },
	{ "cgroup", required_argument, NULL, 'g' },
	{ "require", required_argument, NULL, 'r' },
	{ "waive", required_argument, NULL, 'w' },
	{ "no-seccomp", no_argument, NULL, 'S' },
	{ "log-path", required_argument, NULL, 'L' },
	{ "level", required_argument, NULL, 'L' },
	{ "module", required_argument, NULL, 'L' },
	{ "show-level", no_argument, NULL, 'L' },
	{ "show-log-origin", no_argument, NULL, 'L' },
	{ "metrics-path", required_argument, NULL, 'M' },
	{ "describe", no_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ 0 },
};

static const struct {
	const char *prefix, *reason;
} left_out[] = {
	{ "--start-time-", NO_JAILER },
	{ "--parent-cpu-time-us", NO_JAILER },
	{ "--metadata", NO_METADATA_SERVICE },
	{ "--mmds-size-limit", NO_METADATA_SERVICE },
	{ "--snapshot-version", NO_FOREIGN_SNAPSHOTS },
	{ "--describe-snapshot", NO_FOREIGN_SNAPSHOTS },
	{ "--seccomp-filter", "the filters are built in, and --describe prints them" },
	{ "--http-api-max-payload-size", "a body may always have 256 KiB" },
	{ "--boot-timer", "there is no boot timer; PUT /trace gives the time of each exit" },
};

static int refuse(const char *flag, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(left_out); i++)
		if (text_after(flag, left_out[i].prefix))
			return error_set(err, 0, "%s is not supported: %s", flag,
					 left_out[i].reason);
	return error_set(err, 0, "unknown option %s", flag);
}

/* The field has the flag's name. */
static void set_output_field(struct options *options, const char *section,
			     const struct option *flag)
{
	autofree char *field = xstrdup(flag->name);

	for (char *dash; (dash = strchr(field, '-'));)
		*dash = '_';
	options->outputs = options->outputs ?: json_object();
	if (!json_object_get(options->outputs, section))
		json_object_set_new(options->outputs, section, json_object());
	json_object_set_new(json_object_get(options->outputs, section), field,
			    flag->has_arg ? json_from_text(optarg) : json_true());
}

static int read_number(const char *flag, uint64_t min, uint64_t max, uint64_t *value,
		       struct error *err)
{
	if (text_to_number(optarg, max, value) && *value >= min)
		return 0;
	return error_set(err, 0, "--%s takes a whole number of at least %d, not \"%s\"", flag,
			 (int)min, optarg);
}

static int check(const struct options *options, bool no_api, struct error *err)
{
	if (!text_is_name(options->id, ID_MAX, "-_"))
		return error_set(err, 0, "--id takes 1 to 64 letters, digits, '-' and '_'");
	if (!!options->api_socket + (options->api_fd >= 0) + no_api != 1)
		return error_set(err, 0, "give one of --api-sock, --api-fd and --no-api");
	if (options->jail.required & options->jail.waived)
		return error_set(err, 0, "a protection cannot be both asked for and waived");
	if (no_api && !options->config_file)
		return error_set(err, 0, "--no-api needs --config-file");
	if (options->api_fd >= 0 && options->config_file)
		return error_set(err, 0, "--api-fd opens no paths, so it takes no --config-file");
	if (options->api_fd >= 0 && options->outputs)
		return error_set(err, 0, "with --api-fd, use PUT /logger and PUT /metrics");
	return 1;
}

int options_parse(struct options *options, int argc, char **argv, struct error *err)
{
	bool no_api = false;
	uint64_t number;
	int flag, index;

	*options = (struct options){ "anonymous-instance", .api_fd = -1, .console_limit = 8 * MIB };
	while ((flag = getopt_long(argc, argv, ":", known, &index)) != -1) {
		switch (flag) {
		case 's':
			options->api_socket = optarg;
			break;
		case 'f':
			if (read_number("api-fd", 3, INT_MAX, &number, err) < 0)
				return -1;
			options->api_fd = number;
			break;
		case 'c':
			options->config_file = optarg;
			break;
		case 'n':
			no_api = true;
			break;
		case 'i':
			options->id = optarg;
			break;
		case 'p':
			options->uses_pci = true;
			break;
		case 'k':
			options->no_keyboard = true;
			break;
		case 'F':
			options->fixed_drives = true;
			break;
		case 'l':
			if (read_number("console-limit", 0, INT64_MAX, &options->console_limit,
					err) < 0)
				return -1;
			break;
		case 'u':
			if (read_number("uid", 1, UINT32_MAX - 1, &number, err) < 0)
				return -1;
			options->jail.uid = number;
			options->jail.required |= WALL_UID;
			break;
		case 'g':
			options->jail.cgroup = optarg;
			options->jail.required |= WALL_CGROUP;
			break;
		case 'r':
		case 'w':
			if (walls_parse(optarg,
					flag == 'r' ? &options->jail.required
						    : &options->jail.waived,
					err) < 0)
				return -1;
			break;
		case 'S':
			options->jail.waived |= WALL_SECCOMP;
			break;
		case 'L':
		case 'M':
			set_output_field(options, flag == 'L' ? "logger" : "metrics",
					 &known[index]);
			break;
		case 'd':
			options->only_describes = true;
			return 1;
		case 'h':
			fputs(usage, stdout);
			return 0;
		case 'v':
			puts("sbx-vmm " SANDBOXER_VERSION);
			return 0;
		case ':':
			return error_set(err, 0, "%s needs a value", argv[optind - 1]);
		default:
			return refuse(argv[optind - 1], err);
		}
	}
	if (optind < argc)
		return error_set(err, 0, "unexpected argument %s", argv[optind]);
	options->jail.required |= jail_default_walls() & ~options->jail.waived;
	options->jail.front_raises_file_limit = options->api_socket;
	return check(options, no_api, err);
}
