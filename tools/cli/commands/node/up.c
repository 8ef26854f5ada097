#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/home/home.h"
#include "tools/cli/client/client.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/local/local_daemon.h"
#include "tools/cli/local/network_check.h"
#include "tools/cli/local/node_settings.h"

int command_up(struct args *args, struct error *err)
{
	bool has_options = args->emulate || json_object_size(args->settings);
	autojson json_t *once = node_settings_take_once(args->settings);
	struct up_options options = { args->emulate, args->settings, once };
	autofree char *home = home_path(err);
	int started = home ? local_daemon_start(home, &options, err) : -1;
	struct client client;

	if (started < 0 || client_for_home(&client, home, err) < 0)
		return -1;
	if (!started)
		log_line("the daemon is running already%s",
			 has_options ? "; options apply only after 'sbx down'" : "");

	if (client_goes_elsewhere())
		log_line("other commands go to another daemon; see 'sbx remote ls'");
	if (started)
		warn_of_obstacles(&client);

	autojson json_t *result = json_pack("{ss}", "url", client.url);

	if (args->json)
		print_json(result);
	else
		puts(client.url);
	return 0;
}

int command_down(struct args *args, struct error *err)
{
	autofree char *home = home_path(err);
	bool keeps_running = json_object_get(args->named, "keep-running");
	int stopped = home ? local_daemon_stop(home, keeps_running, err) : -1;

	if (stopped == 0)
		log_line("the daemon is not running");
	return stopped < 0 ? -1 : 0;
}
