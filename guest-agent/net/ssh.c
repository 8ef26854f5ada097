#include "guest-agent/net/ssh.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "guest-agent/base/account.h"
#include "guest-agent/commands/spawn.h"
#include "guest-agent/identity/host_keys.h"
#include "guest-agent/net/firewall.h"
#include "guest-agent/net/login.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define SSHD "/usr/sbin/sshd"
#define KEY_FILE AGENT_FOLDER "/ssh_host_key"
#define KEYS_FILE_MAX MIB
#define MISSING                             \
	"this sandbox's image has no " SSHD \
	"; install openssh-server in it, or open a shell without SSH"

bool ssh_is_installed(void)
{
	return access(SSHD, X_OK) == 0;
}

/* Only when it has changed, since an sshd that was just started may be reading it. */
static int provide_key(const uint8_t seed[SSH_KEY_SIZE])
{
	static uint8_t written[SSH_KEY_SIZE];

	if (memcmp(written, seed, SSH_KEY_SIZE) == 0 && access(KEY_FILE, F_OK) == 0)
		return 0;
	if (host_keys_write(KEY_FILE, seed) < 0)
		return -1;
	memcpy(written, seed, SSH_KEY_SIZE);
	return 0;
}

/* The image's sshd_config is not read, so nothing in it can let a password in. */
int ssh_serve(const struct identity *identity, const struct workload *workload, int fd,
	      struct error *err)
{
	/* Without PAM, sshd refuses an account that has no password. */
	bool has_pam = access("/etc/pam.d/sshd", F_OK) == 0;
	const char *key_file = KEY_FILE, *config_file = LOGIN_CONFIG;
	struct wire_frame defaults = identity_defaults(identity);
	const char *const argv[] = { SSHD,
				     "-i",
				     "-f",
				     config_file,
				     "-h",
				     key_file,
				     "-oAuthenticationMethods=publickey",
				     "-oPasswordAuthentication=no",
				     "-oKbdInteractiveAuthentication=no",
				     "-oPrintMotd=no",
				     "-oSubsystem=sftp internal-sftp",
				     has_pam ? "-oUsePAM=yes" : NULL,
				     NULL };

	if (!ssh_is_installed())
		return error_set(err, 0, MISSING);
	mkdir("/run/sshd", 0755);
	if (provide_key(identity->host_key_seed) < 0 || login_prepare(&defaults) < 0)
		return error_set(err, errno, "write the host key and the settings for " SSHD);
	if (spawn_service(argv, fd, workload->cgroup_fd) < 0)
		return room_explain(&workload->room, errno, err);
	return 0;
}

int ssh_authorize_key(struct worker *worker, struct error *err)
{
	autofree char *user = wire_get_text(&worker->request, WIRE_TAG_USER);
	autofree char *key = wire_get_text(&worker->request, WIRE_TAG_DATA);
	autobuffer struct buffer keys = { 0 };
	struct account account;

	if (!ssh_is_installed()) {
		error_set(err, 0, MISSING);
		err->code = ENOTSUP;
		return -1;
	}
	if (account_find(user, &account, err) < 0 || account_become(&account, err) < 0)
		return -1;
	if (chdir(account.home) < 0 || (mkdir(".ssh", 0700) < 0 && errno != EEXIST))
		return error_set(err, errno, "create %s/.ssh", account.home);

	autoclose int fd =
		open(".ssh/authorized_keys", O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	if (fd < 0 || read_to_end(fd, &keys, KEYS_FILE_MAX) < 0)
		return error_set(err, errno, "open %s/.ssh/authorized_keys", account.home);

	autofree char *lines = xasprintf("\n%s", buffer_text(&keys));
	autofree char *line = xasprintf("\n%s\n", key ?: "");
	bool ends_line = lines[strlen(lines) - 1] == '\n';

	if (!strstr(lines, line) && write_full(fd, line + ends_line, strlen(line) - ends_line) < 0)
		return error_set(err, errno, "write %s/.ssh/authorized_keys", account.home);
	return 0;
}
