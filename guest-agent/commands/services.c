#include "guest-agent/commands/services.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"

#define HOOK "/etc/sandboxer/on-copy"
#define HOOK_SECONDS 30
#define QUOTED_MAX 100

int services_start(struct commands *commands, const struct wire_frame *start,
		   const struct wire_frame *defaults, struct error *err)
{
	static struct buffer started; /* their ids, each between spaces */
	struct wire_frame exec;

	for (size_t cursor = 0; wire_next_frame(start, WIRE_TAG_SERVICE, &cursor, &exec);) {
		autofree char *id = wire_get_text(&exec, WIRE_TAG_ID);
		autofree char *word = xasprintf(" %s ", id ?: "");

		if (!id || strstr(buffer_text(&started), word))
			continue;
		if (!commands_start(commands, id, &exec, defaults, err))
			return -1;
		buffer_append(&started, word, strlen(word));
	}
	return 0;
}

/* The main loop reaps it later, as any other. */
static int await_hook(struct command *hook, struct error *err)
{
	autoclose int pidfd = syscall(SYS_pidfd_open, hook->pid, 0);
	struct output *complaint = &hook->outputs[STREAM_ERR];
	siginfo_t end = { 0 };

	if (wait_for_fd(pidfd, POLLIN, clock_deadline(HOOK_SECONDS * 1000)) < 0) {
		command_signal(hook, SIGKILL);
		return error_set(err, 0, HOOK " did not end within %d seconds", HOOK_SECONDS);
	}
	waitid(P_PID, hook->pid, &end, WEXITED | WNOWAIT);
	if (end.si_code == CLD_EXITED && end.si_status == 0)
		return 0;
	command_read_output(hook, complaint);
	return error_set(err, 0, HOOK " failed with %d: %.*s", end.si_status, QUOTED_MAX,
			 buffer_text(&complaint->kept));
}

int services_tell_of_copy(struct commands *commands, const struct wire_frame *defaults,
			  struct error *err)
{
	if (access(HOOK, F_OK) < 0)
		return 0;

	autofree char *id = xasprintf("on-copy-%" PRIu64, commands->started);
	autobuffer struct buffer fields = { 0 };

	wire_put_text(&fields, WIRE_TAG_ARG, HOOK);

	struct command *hook = commands_start(
		commands, id, &(struct wire_frame){ WIRE_EXEC, fields.data, fields.len }, defaults,
		err);

	return hook ? await_hook(hook, err) : -1;
}
