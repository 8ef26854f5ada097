#include "tools/cli/local/subprocess.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define OUTPUT_MAX (256 * MIB)

bool subprocess_succeeds(char *const argv[], enum subprocess_errors errors)
{
	int status = -1;
	pid_t pid = fork();

	if (pid == 0) {
		dup2(open("/dev/null", O_RDWR), STDIN_FILENO);
		dup2(STDIN_FILENO, STDOUT_FILENO);
		if (errors == HIDE_ERRORS)
			dup2(STDIN_FILENO, STDERR_FILENO);
		execvp(argv[0], argv);
		log_line("run %s: %m", argv[0]);
		_exit(127);
	}
	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

int subprocess_filter(char *const argv[], const char *input, size_t len,
		      enum subprocess_errors errors, struct buffer *output)
{
	autoclose int source = file_in_memory(input, len);
	int ends[2] = { -1, -1 };
	pid_t pid = source >= 0 && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

	if (pid == 0) {
		dup2(source, STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		if (errors == HIDE_ERRORS)
			dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
		execvp(argv[0], argv);
		log_line("run %s: %m", argv[0]);
		_exit(127);
	}
	close_fd(&ends[1]);

	int result = read_to_end(ends[0], output, OUTPUT_MAX), status = -1;

	close_fd(&ends[0]);
	if (pid > 0)
		waitpid(pid, &status, 0);
	return result < 0 || !WIFEXITED(status) ? -1 : WEXITSTATUS(status);
}
