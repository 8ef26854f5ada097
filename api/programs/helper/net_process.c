#include "api/programs/helper/net_process.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/home/home.h"

int net_process_start(struct net_process *process, const struct net_settings *settings,
		      struct error *err)
{
	autofree char *program = path_beside_program("sbx-net");
	struct net_reply reply = { .error = EPIPE, .text = "sbx-net did not start" };
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ||
	    (process->pid = fork()) < 0) {
		process->pid = 0;
		return error_set(err, errno, "start sbx-net");
	}
	if (process->pid == 0) {
		dup2(pair[1], STDIN_FILENO);
		close_range(3, ~0u, 0);
		execle(program, program, NULL, (char *[]){ NULL });
		log_line("run %s: %m", program);
		_exit(1);
	}
	close(pair[1]);
	process->fd = pair[0];
	if (send(process->fd, settings, sizeof(*settings), MSG_NOSIGNAL) > 0)
		recv(process->fd, &reply, sizeof(reply), 0);
	if (!reply.error)
		return 0;
	net_process_end(process);
	return error_set(err, 0, "set up the network: %.900s", reply.text);
}

int net_process_end(struct net_process *process)
{
	int status = 0;

	if (!process->pid)
		return 0;
	close_fd(&process->fd);
	waitpid(process->pid, &status, 0);
	process->pid = 0;
	return status;
}
