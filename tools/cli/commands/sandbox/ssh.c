/* Installs the user's key in a sandbox, and runs stock ssh with the host key that the API gave. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/home/home.h"
#include "tools/cli/commands/commands.h"

#define OWN_KEY "ssh_key"
#define SETTINGS_MAX 10
/* Gives the name of the user that commands run as, if sshd would let that one in. */
#define FIND_USER                                                                 \
	"name=$(id -un) && [ -w ~ ] && grep \"^$name:\" /etc/passwd | grep -qvE " \
	"'(nologin|false)$' && echo \"$name\""
/* A login shell does this by itself. It brings the folder, and the variables that sshd cannot set.
 */
#define ENTER_SANDBOX "test -r \"$SANDBOXER_LOGIN\" && . \"$SANDBOXER_LOGIN\";"
#define NO_CLIENT "install openssh-client"

static bool has_pair(const char *path)
{
	autofree char *public = xasprintf("%s.pub", path);

	return access(path, R_OK) == 0 && access(public, R_OK) == 0;
}

static int generate_key(char *path, struct error *err)
{
	char *argv[] = { "ssh-keygen", "-q",  "-t", "ed25519", "-N", "",
			 "-C",	       "sbx", "-f", path,      NULL };
	int status = -1;
	pid_t pid;

	if ((errno = posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ))) {
		error_set(err, errno, "run ssh-keygen");
		return error_remedy(err, NO_CLIENT);
	}
	if (waitpid(pid, &status, 0) < 0 || status != 0)
		return error_set(err, 0,
				 "ssh-keygen could not write %s; name a key with --identity", path);
	return 0;
}

/* The user's own, or else one that is kept in the state folder. */
static char *find_key(struct error *err)
{
	static const char *const usual[] = { "id_ed25519", "id_ecdsa", "id_rsa" };

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		autofree char *path = xasprintf("%s/.ssh/%s", getenv("HOME") ?: "", usual[i]);

		if (has_pair(path))
			return xstrdup(path);
	}

	autofree char *home = home_path(err);
	autoclose int home_fd = home ? home_open(home, err) : -1;
	autofree char *absolute = home_fd < 0 ? NULL : realpath(home, NULL);
	autofree char *path = absolute ? xasprintf("%s/" OWN_KEY, absolute) : NULL;

	return path && (has_pair(path) || generate_key(path, err) == 0) ? xstrdup(path) : NULL;
}

static int install_key(const struct client *client, const char *id, const char *key,
		       const char *user, struct error *err)
{
	autofree char *public_path = xasprintf("%s.pub", key);
	autofree char *line = read_line_at(AT_FDCWD, public_path);

	if (!line)
		return error_set(err, errno, "read %s", public_path);

	autojson json_t *body =
		json_pack("{so ss}", "publicKey", json_from_text(line), "user", user);
	autojson json_t *answer = change_sandbox(client, id, "/ssh-keys", body, err);

	return answer ? 0 : -1;
}

/* As ssh_config has them. They last until the program ends. */
static int list_settings(char *settings[SETTINGS_MAX], const json_t *sandbox, const char *key,
			 const char *user, struct error *err)
{
	const char *endpoint = text_field(sandbox, "sshEndpoint"), *port = strrchr(endpoint, ':');
	const char *host_key = text_field(sandbox, "sshHostKey");
	int bracket = *endpoint == '[';

	if (!port)
		return error_set(err, 0,
				 "this sandbox has no SSH port; give 'sbx up' a larger --ssh "
				 "range, or use 'sbx shell'");
	if (!text_is_name(endpoint, 300, "-.:[]") || !text_is_name(host_key, 300, "- +/="))
		return error_set(err, 0, "bad answer from the daemon");
	*settings++ = xasprintf("HostName %.*s", (int)(port - endpoint) - 2 * bracket,
				endpoint + bracket);
	*settings++ = xasprintf("Port %s", port + 1);
	*settings++ = xasprintf("User %s", user);
	*settings++ = xasprintf("IdentityFile \"%s\"", key);
	*settings++ = "IdentitiesOnly yes";
	*settings++ = xasprintf("KnownHostsCommand /bin/echo %%H %s", host_key);
	*settings++ = "UserKnownHostsFile /dev/null";
	*settings++ = "StrictHostKeyChecking yes";
	/* Whatever runs in there could sign with every key that the agent holds. */
	*settings = "ForwardAgent no";
	return 0;
}

static int exec_ssh(char **settings, const json_t *sandbox, const struct args *args,
		    struct error *err)
{
	autofree char **argv = xcalloc(2 * SETTINGS_MAX + 4 + args->operand_count, sizeof(char *));
	char **end = argv;

	*end++ = "ssh";
	for (; *settings; settings++) {
		*end++ = "-o";
		*end++ = *settings;
	}
	*end++ = "--";
	*end++ = (char *)text_field(sandbox, "id");
	if (args->operands[1])
		*end++ = ENTER_SANDBOX;
	memcpy(end, args->operands + 1, args->operand_count * sizeof(char *));
	execvp(argv[0], argv);
	error_set(err, errno, "run ssh");
	return error_remedy(err, NO_CLIENT);
}

/* It lasts until the program ends. */
static const char *find_user(const struct client *client, const char *id)
{
	autojson json_t *command =
		json_pack("{s[sss] si}", "argv", "sh", "-c", FIND_USER, "timeoutMs", 30000);
	struct error ignored;
	autojson json_t *result =
		client_ask_sandbox(client, "POST", id, "/exec", command, &ignored);
	char *name = text_trimmed(xstrdup(text_field(result, "stdout")));

	if (text_is_name(name, 255, "-_."))
		return name;
	if (result)
		log_line("the image's user has no name, home or shell to log in with, so this is "
			 "root");
	return "root";
}

int command_ssh(struct args *args, struct error *err)
{
	const char *id = args->operands[0];
	const char *user = json_string_value(json_object_get(args->named, "user"));
	const char *given = json_string_value(json_object_get(args->named, "identity"));
	autofree char *path = client_sandbox_path(id, "", err);
	autofree char *key = NULL;
	autojson json_t *sandbox = NULL;
	static char *settings[SETTINGS_MAX];
	struct client client;

	if (user && !text_is_name(user, 255, "-_."))
		return error_set(err, 0, "--user takes the name of an account in the sandbox");
	if (!path || client_connect(&client, err) < 0 ||
	    !(sandbox = client_ask(&client, "GET", path, NULL, err)) ||
	    !(key = given ? xstrdup(given) : find_key(err)))
		return -1;
	if (strpbrk(key, "\"\\%$\n"))
		return error_set(
			err, 0,
			"ssh would misread the path %s; name a key elsewhere with --identity", key);
	user = user ?: find_user(&client, id);
	if (list_settings(settings, sandbox, key, user, err) < 0 ||
	    install_key(&client, id, key, user, err) < 0)
		return -1;
	if (!json_object_get(args->named, "config"))
		return exec_ssh(settings, sandbox, args, err);
	printf("Host %s\n", id);
	for (char **setting = settings; *setting; setting++)
		printf("  %s\n", *setting);
	return 0;
}
