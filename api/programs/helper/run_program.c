#include "api/programs/helper/run_program.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int run_program(char *const argv[], struct error *err)
{
	int status = -1;
	pid_t pid;

	setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1);

	int code = posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ);

	if (code)
		return error_set(err, code, "run %s", argv[0]);
	waitpid(pid, &status, 0);
	return status ? error_set(err, 0, "%s failed", argv[0]) : 0;
}
