/* sbx-image: makes root disks from images, on inherited descriptors (docs/internals/sbx-image.md).
 */
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/programs/image/confine.h"
#include "api/programs/image/ext4/disk.h"
#include "api/programs/image/formats/tar.h"
#include "api/programs/image/pull/pull.h"
#include "api/programs/image/unpack/unpack.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define SOURCE_FD 3
#define RESULT_FD 4
#define SCRATCH_FD 5
#define REQUEST_BYTES_MAX (64 * KIB)
#define ARCH_BYTES_MAX 20
#define REMEDY_HELP "see sbx-image --help"
#define HOST_ARCH STRINGIFY(OCI_ARCH)

static void print_help(void)
{
	printf("usage: sbx-image unpack [--max-bytes N] [--max-entries N] [--arch ARCH]\n"
	       "       sbx-image pull [--max-bytes N] [--arch ARCH] [--plain-http]\n"
	       "       sbx-image blank --max-bytes N\n"
	       "\n"
	       "unpack  turns descriptor 3 into an ext4 filesystem in descriptor 4, an empty "
	       "file.\n"
	       "        The source is a tar of an OCI layout, a docker save archive, a root "
	       "tarball\n"
	       "        or a raw ext4 file. If it is compressed with gzip, zstd or xz, descriptor "
	       "5\n"
	       "        must be an empty scratch file.\n"
	       "pull    reads {\"reference\", \"username\", \"password\"} from standard input, "
	       "and\n"
	       "        writes a tar of an OCI layout to descriptor 4, an empty file.\n"
	       "blank   writes an empty ext4 filesystem of N bytes there, for a volume.\n"
	       "\n"
	       "All print lines of JSON: {\"progress\"}, and last {\"result\"} or {\"error\"}.\n"
	       "\n"
	       "  --max-bytes N    the most to download or expand (default %" PRIu64 " GiB)\n"
	       "  --max-entries N  the most entries in all layers (default %" PRIu64 ")\n"
	       "  --arch ARCH      the architecture to take (default " HOST_ARCH ")\n"
	       "  --plain-http     reach the registry without TLS\n"
	       "\n"
	       "Fixed limits: %d layers, %" PRIu64
	       " MiB a JSON document, %d bytes a path, %d a name,\n"
	       "%d nested folders, %d symbolic links a path, %d s of CPU time, %d s a stall,\n"
	       "%d s of waiting for a registry.\n",
	       DEFAULT_MAX_BYTES / GIB, DEFAULT_MAX_ENTRIES, LAYERS_MAX, JSON_BYTES_MAX / MIB,
	       PATH_BYTES_MAX, NAME_BYTES_MAX, FOLDER_DEPTH_MAX, SYMLINK_HOPS_MAX, CPU_SECONDS_MAX,
	       STALL_SECONDS_MAX, WAIT_SECONDS_MAX);
}

static int parse_limit(const char *flag, uint64_t highest, uint64_t *limit, struct error *err)
{
	if (text_to_number(optarg, highest, limit) && *limit)
		return 0;
	return error_set(err, 0, "%s got \"%.40s\"; give a number from 1 to %" PRIu64, flag, optarg,
			 highest);
}

/* argv starts at the command. */
static int parse_options(int argc, char **argv, bool pulls, struct options *options,
			 struct error *err)
{
	static const struct option known[] = {
		{ "max-bytes", required_argument, NULL, 'b' },
		{ "max-entries", required_argument, NULL, 'e' },
		{ "arch", required_argument, NULL, 'a' },
		{ "plain-http", no_argument, NULL, 'p' },
		{ 0 },
	};
	int status = 0, flag;

	opterr = 0;
	for (int at = 1; !status && at < argc; at = optind) {
		flag = getopt_long(argc, argv, "+", known, NULL);
		if (flag == 'b')
			status = parse_limit("--max-bytes", HIGHEST_MAX_BYTES, &options->max_bytes,
					     err);
		else if (flag == 'e' && !pulls)
			status = parse_limit("--max-entries", HIGHEST_MAX_ENTRIES,
					     &options->max_entries, err);
		else if (flag == 'a' && text_is_name(optarg, ARCH_BYTES_MAX, ""))
			options->arch = optarg;
		else if (flag == 'p' && pulls)
			options->plain_http = true;
		else
			status = error_set(err, 0,
					   "\"%.40s\" is not an option of %s, or lacks a valid "
					   "value; " REMEDY_HELP,
					   argv[at], argv[0]);
	}
	return status;
}

static bool is_regular_file(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && S_ISREG(st.st_mode);
}

static int check_empty_file(int fd, const char *role, struct error *err)
{
	if (is_regular_file(fd) && file_size(fd) == 0 && lseek(fd, 0, SEEK_SET) == 0 &&
	    (fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR)
		return 0;
	return error_set(err, 0,
			 "descriptor %d is not fit to be the %s; pass an empty regular file, "
			 "open for reading and writing",
			 fd, role);
}

static void empty_file(int fd)
{
	if (fd >= 0 && ftruncate(fd, 0) < 0)
		log_line("cannot empty descriptor %d: %s", fd, strerror(errno));
}

static void stop_at_cpu_limit(int signal_number)
{
	static const char line[] =
		"{\"error\":\"the import used up its CPU time; use a smaller image\"}\n";

	(void)!ftruncate(RESULT_FD, 0);
	(void)!write(STDOUT_FILENO, line, sizeof(line) - 1);
	_exit(1);
}

static json_t *run_unpack(const struct options *options, struct report *report, struct error *err)
{
	struct unpack_files files = { SOURCE_FD, RESULT_FD,
				      fcntl(SCRATCH_FD, F_GETFD) < 0 ? -1 : SCRATCH_FD };

	if (!is_regular_file(SOURCE_FD)) {
		error_set(err, 0, "descriptor %d is not a regular file; pass the source there",
			  SOURCE_FD);
		return NULL;
	}
	if (files.scratch >= 0 && check_empty_file(files.scratch, "scratch file", err) < 0)
		return NULL;
	close_all_but((int[]){ files.source, files.result, files.scratch }, 3);
	signal(SIGXCPU, stop_at_cpu_limit);
	digest_prepare();
	tar_prepare();
	json_object_seed(0);
	if (confine(options, err) < 0)
		return NULL;

	json_t *result = unpack(&files, options, report, err);

	empty_file(files.scratch);
	return result;
}

static json_t *run_pull(const struct options *options, struct report *report, struct error *err)
{
	autobuffer struct buffer text = { 0 };

	close_all_but((int[]){ RESULT_FD }, 1);
	if (read_to_end(STDIN_FILENO, &text, REQUEST_BYTES_MAX) < 0) {
		error_set(err, errno, "read the request from standard input");
		error_remedy(err, REMEDY_HELP);
		return NULL;
	}
	autojson json_t *request = fields_parse(buffer_text(&text), text.len, err);

	/* The parser's own message quotes the input, which may be a password. */
	if (!request) {
		error_set(err, 0, "standard input is not one JSON object; " REMEDY_HELP);
		return NULL;
	}
	return pull(request, RESULT_FD, options, report, err);
}

static json_t *run_blank(const struct options *options, struct report *report, struct error *err)
{
	if (disk_write_blank(RESULT_FD, options->max_bytes, err) < 0)
		return NULL;
	return json_pack("{sI}", "diskBytes", (json_int_t)file_size(RESULT_FD));
}

static json_t *run(int argc, char **argv, struct report *report, struct error *err)
{
	struct options options = { DEFAULT_MAX_BYTES, DEFAULT_MAX_ENTRIES, HOST_ARCH, false };
	bool pulls = argc > 1 && text_equal(argv[1], "pull");

	bool blanks = argc > 1 && text_equal(argv[1], "blank");

	if (!pulls && !blanks && (argc < 2 || !text_equal(argv[1], "unpack"))) {
		error_set(err, 0, "the command must be unpack, pull or blank; " REMEDY_HELP);
		return NULL;
	}
	if (parse_options(argc - 1, argv + 1, pulls, &options, err) < 0 ||
	    check_empty_file(RESULT_FD, "result", err) < 0)
		return NULL;

	json_t *result = (pulls	   ? run_pull
			  : blanks ? run_blank
				   : run_unpack)(&options, report, err);

	if (!result)
		empty_file(RESULT_FD);
	return result;
}

int main(int argc, char **argv)
{
	struct report report = { .fd = STDOUT_FILENO };
	struct error err;

	for (int i = 1; i < argc; i++) {
		if (text_equal(argv[i], "--help")) {
			print_help();
			return 0;
		}
	}
	fill_standard_descriptors();
	log_init("sbx-image", false);
	/* A write past the file size limit is then an error like any other. */
	signal(SIGXFSZ, SIG_IGN);

	json_t *result = run(argc, argv, &report, &err);

	if (result)
		return report_line(&report, json_pack("{so}", "result", result)) < 0;
	report_line(&report, json_pack("{soso*}", "error", json_from_text(err.text), "errno",
				       err.code == ENOSPC ? json_integer(ENOSPC) : NULL));
	return 1;
}
