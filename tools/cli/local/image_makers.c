#include "tools/cli/local/image_makers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/printable.h"
#include "lib/home/home.h"
#include "tools/cli/client/client.h"

#define ARCHIVE_FD 4
#define PROGRESS_MS 2000

/* Not /tmp, which is often in memory. */
static const char *scratch_folder(void)
{
	return nonempty_variable("TMPDIR") ?: "/var/tmp";
}

/* archive may be -1. */
static pid_t spawn(char *const argv[], int input, int output, int archive)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	if (archive >= 0 && dup2(archive, ARCHIVE_FD) >= 0)
		fcntl(ARCHIVE_FD, F_SETFD, 0);
	execv(argv[0], argv);
	log_line("run %s: %m", argv[0]);
	_exit(127);
}

static bool succeeds(pid_t pid)
{
	int status = -1;

	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

/* Takes the descriptor over. */
static void relay_lines(int fd, struct error *err)
{
	FILE *lines = fdopen(fd, "r");
	autofree char *line = NULL;
	uint64_t next_ns = 0;
	size_t size = 0;

	while (lines && getline(&line, &size, lines) > 0) {
		autojson json_t *report = json_loads(line, 0, NULL);
		autofree char *progress = printable_text(text_field(report, "progress"));
		autofree char *error = printable_text(text_field(report, "error"));

		if (*error)
			error_set(err, 0, "%s", error);
		if (*progress && !clock_ms_until(next_ns)) {
			log_line("%s", progress);
			next_ns = clock_deadline(PROGRESS_MS);
		}
	}
	if (lines)
		fclose(lines);
}

int image_pull_here(const json_t *request, bool plain_http, struct error *err)
{
	autofree char *program = path_beside_program("sbx-image");
	autoclose int archive = open(scratch_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	autoclose int input = memfd_create("request", MFD_CLOEXEC);
	int output[2];

	if (archive < 0 || json_dumpfd(request, input, 0) < 0 || lseek(input, 0, SEEK_SET) < 0 ||
	    pipe2(output, O_CLOEXEC) < 0)
		return error_set(err, errno, "make a file in %s", scratch_folder());

	pid_t pid = spawn((char *[]){ program, "pull", plain_http ? "--plain-http" : NULL, NULL },
			  input, output[1], archive);

	close(output[1]);
	error_set(err, 0, "sbx-image failed");
	relay_lines(output[0], err);
	return succeeds(pid) && lseek(archive, 0, SEEK_SET) == 0 ? take_fd(&archive) : -1;
}

int image_build_here(const char *recipe, struct error *err)
{
	autofree char *program = path_beside_program("../../tools/build-image");
	autofree char *path = xasprintf("%s/sbx-image.XXXXXX", scratch_folder());
	autofree char *name = xstrdup(recipe);
	autoclose int placeholder = mkostemp(path, O_CLOEXEC);

	if (placeholder < 0)
		return error_set(err, errno, "make a file in %s", scratch_folder());

	bool built = succeeds(
		spawn((char *[]){ program, name, path, NULL }, STDIN_FILENO, STDERR_FILENO, -1));
	int fd = built ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	unlink(path);
	return fd < 0 ? error_set(err, 0, "the image could not be built, as it says above") : fd;
}
