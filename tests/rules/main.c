/*
 * The daemon without root, for the tests in this folder. They play the root helper and sbx-net, and
 * hand it the sockets that FAKE_HOST_SOCKETS lists.
 */
#include <fcntl.h>
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <stdio.h>

#include "api/programs/helper/local_ca.h"
#include "api/sbxd/daemon.h"
#include "api/sbxd/node_keys.h"
#include "api/sbxd/options.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/home/home.h"
#include "lib/proto/walls.h"

/* Only AddressSanitizer has these. */
#pragma weak __lsan_disable
#pragma weak __lsan_enable

/* The daemon keeps its settings for as long as it runs, so they are no leak. */
static int apply_options(const struct options *options, struct daemon_setup *setup,
			 struct error *err)
{
	if (__lsan_disable)
		__lsan_disable();

	int result = options_apply(options, options->home, &setup->settings, err);

	if (__lsan_enable)
		__lsan_enable();
	return result;
}

static int open_tool(const char *relative_path, struct error *err)
{
	autofree char *path = path_beside_program(relative_path);
	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? error_set(err, errno, "open %s", path) : fd;
}

/* No fake guest reads it, and a small one is quick to copy. */
static struct kit fake_kit(void)
{
	int fd = file_in_memory("kit", 3);

	return (struct kit){ fd, fd, fd, fd, 3, getenv("FAKE_KIT_ID"), "6.1.0" };
}

static int run(const struct options *options, struct daemon_setup *setup, struct error *err)
{
	int home_fd, helper_fd, net_fd;

	if (sscanf(getenv("FAKE_HOST_SOCKETS") ?: "", "%d %d %d %d", &helper_fd, &net_fd,
		   &setup->listen_fd, &setup->proxy_fd) != 4)
		return error_set(err, 0, "this is for the tests in tests/rules, which start it");
	if (apply_options(options, setup, err) < 0 ||
	    (home_fd = home_open(options->home, err)) < 0 || home_lock(home_fd, err) < 0 ||
	    (setup->host.image_program_fd = open_tool("../bin/sbx-image", err)) < 0 ||
	    (setup->host.courier_fd = open_tool("../bin/sbx-courier", err)) < 0 ||
	    (setup->host.inspector_fd = open_tool("../bin/sbx-inspect", err)) < 0 ||
	    (setup->settings.api_https.address.family &&
	     (setup->api_https_fd = endpoint_listen(&setup->settings.api_https, err)) < 0) ||
	    owner_key_provide(home_fd, setup->owner_key_hash, err) < 0 ||
	    seal_key_provide(setup->seal_key, err) < 0)
		return -1;
	setup->tls_files = (struct tls_files){ setup->settings.tls_cert, setup->settings.tls_key };
	if (!setup->settings.tls_cert &&
	    local_ca_provide(setup->settings.domain, home_fd, &setup->tls_files, err) < 0)
		return -1;
	setup->host.kit = fake_kit();
	setup->host.walls = WALLS_ALL & ~setup->settings.waive;
	setup->host.clock_ahead_ns = atoll(getenv("SANDBOXER_CLOCK_AHEAD") ?: "0") * NS_PER_S;
	return daemon_run(setup, helper_fd, net_fd, err);
}

int main(int argc, char **argv)
{
	static struct daemon_setup setup = { .api_https_fd = -1 };
	static struct options options;
	struct error err;

	options_parse(&options, argc, argv);
	log_init("sbxd", true);
	signal(SIGPIPE, SIG_IGN);
	if (run(&options, &setup, &err) == 0)
		return 0;
	log_line("%s", err.text);
	return 1;
}
