#include "guest-agent/start.h"

#include <fcntl.h>
#include <string.h>

#include "guest-agent/boot/volumes.h"
#include "guest-agent/commands/services.h"
#include "guest-agent/commands/spawn.h"
#include "guest-agent/identity/secret_files.h"
#include "guest-agent/net/login.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

/* Our firewall stays up unless the image's hook for ufw lifts it. */
static void start_ufw_if_enabled(const struct workload *workload)
{
	static const char *const argv[] = { "/lib/ufw/ufw-init", "start", "quiet", NULL };
	autobuffer struct buffer settings = { 0 };

	if (read_file_at(AT_FDCWD, "/etc/ufw/ufw.conf", &settings, 64 * KIB) == 0 &&
	    strstr(buffer_text(&settings), "\nENABLED=yes"))
		spawn_service(argv, -1, workload->cgroup_fd);
}

static int apply_the_rest(struct agent *agent, const struct wire_frame *start, struct error *err)
{
	bool had_ipv6 = agent->network.ipv6.family;

	if (wire_get_number(start, WIRE_TAG_UNMONITORED) && !agent->commands.keeps_nothing) {
		agent->commands.keeps_nothing = true;
		history_turn_off(&agent->history, agent->workload.proc_fd, start);
	}
	host_clock_follow(&agent->clock);
	network_apply(&agent->network, start);
	if (workload_freeze(&agent->workload, false, err) < 0)
		return -1;
	if (wire_get_number(start, WIRE_TAG_INIT))
		return workload_start_init(&agent->workload, err);
	/* What an init would see to. */
	if (agent->network.ipv6.family)
		tunnels_offer_ssh(&agent->tunnels);
	if (agent->network.ipv6.family && !had_ipv6)
		start_ufw_if_enabled(&agent->workload);
	return 0;
}

static int run_commands(struct agent *agent, const struct wire_frame *start, struct error *err)
{
	struct wire_frame defaults = identity_defaults(&agent->identity);

	if (agent->commands.started && wire_get_number(start, WIRE_TAG_NEW_MACHINE) &&
	    services_tell_of_copy(&agent->commands, &defaults, err) < 0)
		return -1;
	return services_start(&agent->commands, start, &defaults, err);
}

/* A secret file that cannot be placed is reported, and holds up nothing else. */
int start_apply(struct agent *agent, const struct wire_frame *start, struct error *err)
{
	uint64_t borrowed = room_borrow_disk();
	bool has_identity =
		volumes_mount(start, err) == 0 && identity_apply(&agent->identity, start, err) == 0;
	struct error of_files;
	int result = has_identity ? secret_files_apply(start, &of_files) : 0;

	room_return_disk(borrowed);
	login_forget();
	if (!has_identity || apply_the_rest(agent, start, err) < 0 ||
	    run_commands(agent, start, err) < 0)
		return -1;
	if (result < 0)
		*err = of_files;
	return result;
}
