#include "guest-agent/net/firewall.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "guest-agent/files/file_entries.h"
#include "guest-agent/net/firewall_rules.h"
#include "guest-agent/net/ssh.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* An empty file for each, so that they outlast a boot and an image can bring some. */
#define PORTS_FOLDER "/etc/sandboxer/open-ports"
#define LIFTED AGENT_FOLDER "/firewall-off"
#define PORTS_MAX 256

static const char usage[] =
	"Usage: " FIREWALL_COMMAND " allow PORT | deny PORT | status | off | on\n"
	"Opens or closes a port, TCP and UDP, on this sandbox's IPv6 address. 'off' lifts the\n"
	"firewall until the next boot, for an image that brings its own.\n";

struct ports {
	uint16_t numbers[PORTS_MAX];
	size_t count;
};

static void list_ports(struct ports *ports)
{
	DIR *folder = opendir(PORTS_FOLDER);
	uint64_t port;

	*ports = (struct ports){ { SSH_PORT }, 1 };
	for (struct dirent *entry; folder && ports->count < PORTS_MAX && (entry = readdir(folder));)
		if (text_to_number(entry->d_name, UINT16_MAX, &port) && port != SSH_PORT)
			ports->numbers[ports->count++] = port;
	if (folder)
		closedir(folder);
}

static bool is_lifted(void)
{
	return access(LIFTED, F_OK) == 0;
}

int firewall_raise(struct error *err)
{
	struct ports ports;

	list_ports(&ports);
	if (!is_lifted() && firewall_rules_install(ports.numbers, ports.count) < 0)
		return error_set(err, errno, "raise the firewall");
	return 0;
}

static int touch(const char *path, struct error *err)
{
	if (file_entries_make_parents(path, err) < 0)
		return -1;
	if (mknod(path, S_IFREG | 0644, 0) < 0 && errno != EEXIST)
		return error_set(err, errno, "create %s", path);
	return 0;
}

static int change_port(const char *text, bool opens, struct error *err)
{
	struct ports ports;
	uint64_t port;

	if (!text_to_number(text, UINT16_MAX, &port) || !port)
		return error_set(err, 0, "give a port from 1 to 65535");
	if (is_lifted())
		return error_set(err, 0, "this firewall is off; use the image's own, such as ufw");

	autofree char *path = xasprintf(PORTS_FOLDER "/%u", (unsigned)port);

	list_ports(&ports);
	if (opens && ports.count == PORTS_MAX)
		return error_set(err, 0, "%d ports are open already; close some", PORTS_MAX);
	if (!opens && port == SSH_PORT)
		return error_set(err, 0,
				 "SSH stays open; it takes only keys that you have installed");
	if (!opens && unlink(path) < 0 && errno != ENOENT)
		return error_set(err, errno, "remove %s", path);
	return (opens ? touch(path, err) : 0) ?: firewall_raise(err);
}

static int set_lifted(bool lifted, struct error *err)
{
	if (!lifted) {
		unlink(LIFTED);
		return firewall_raise(err);
	}
	if (touch(LIFTED, err) < 0)
		return -1;
	return firewall_rules_remove() < 0 ? error_set(err, errno, "lift the firewall") : 0;
}

static int print_status(void)
{
	struct ports ports;

	list_ports(&ports);
	puts(is_lifted() ? "off" : "closed, except for:");
	for (size_t i = 0; !is_lifted() && i < ports.count; i++)
		printf("%u\n", ports.numbers[i]);
	return 0;
}

int firewall_main(int argc, char **argv)
{
	autoclose int lock = open(AGENT_FOLDER, O_RDONLY | O_CLOEXEC);
	const char *verb = argc > 1 ? argv[1] : "";
	struct error err;
	int result;

	log_init("firewall", false);
	flock(lock, LOCK_EX);
	if (argc == 2 && text_equal(verb, "status")) {
		result = print_status();
	} else if (argc == 2 && (text_equal(verb, "on") || text_equal(verb, "off"))) {
		result = set_lifted(text_equal(verb, "off"), &err);
	} else if (argc == 3 && (text_equal(verb, "allow") || text_equal(verb, "deny"))) {
		result = change_port(argv[2], text_equal(verb, "allow"), &err);
	} else {
		fputs(usage, stderr);
		return 2;
	}
	if (result < 0)
		log_line("%s", err.text);
	return result < 0;
}
