#include "tools/cli/options/option_table.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "tools/cli/options/args.h"

#define FOR_NEW (FOR_SANDBOX | FOR_FORK)
#define FOR_NEW_IMAGE (FOR_IMAGE | FOR_PULL | FOR_BUILD | FOR_COMMIT)
#define FLAG_WIDTH 29
#define HELP_WIDTH 66

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

const struct option_spec options[OPTION_COUNT] = {
	[NAME] = { FOR_NEW, 0, "name", "NAME", "serves as its id, and is its host name" },
	[IMAGE] = { FOR_SANDBOX, 0, "image", "IMAGE",
		    "pulled if it is not here; default: base, which is busybox" },
	[CPUS] = { FOR_SANDBOX, 0, "cpus", "N", "1 to 32; default: 1" },
	[MEMORY] = { FOR_SANDBOX, 'm', "memory", "SIZE", "in MiB, or like 2G; default: 512" },
	[DISK] = { FOR_SANDBOX, 0, "disk", "SIZE", "default: 4G, or more for a large image" },
	[FROM] = { FOR_SANDBOX, 0, "from", "SNAPSHOT|CODE", "start as a copy of this" },
	[INIT] = { FOR_SANDBOX, 0, "init", NULL, "run the image's own init, such as systemd" },
	[MAIN] = { FOR_MAIN, 0, "main", NULL, "start the image's entrypoint and command" },
	[VOLUME] = { FOR_SANDBOX, 'v', "volume", "NAME:PATH[:ro]", "mount a volume; repeatable" },
	[LABEL] = { FOR_NEW | FOR_LS | FOR_RM, 'l', "label", "K=V", "a label, to find it by" },
	[TTL] = { FOR_NEW, 0, "ttl", "TIME", "stop it after this long, such as 1h; 0: never" },
	[ON_EXPIRY] = { FOR_LASTING, 0, "on-expiry", "ACTION",
			"at the end of --ttl: stop, the default; halt, with no memory; or delete" },
	[IDLE] = { FOR_LASTING, 0, "idle", "TIME",
		   "stop it when unused for this long; a use wakes it" },
	[DISK_BANDWIDTH] = { FOR_NEW, 0, "disk-bandwidth", "SIZE",
			     "limit the disk to this much a second" },
	[DISK_IOPS] = { FOR_NEW, 0, "disk-iops", "N",
			"limit the disk to this many requests a second" },
	[INTERNET] = { FOR_NEW | FOR_NET | FOR_IMAGE | FOR_BUILD, 0, "internet", NULL,
		       "let it reach public addresses, as by default" },
	[NO_NETWORK] = { FOR_NEW | FOR_NET | FOR_IMAGE | FOR_BUILD, 0, "no-network", NULL,
			 "let it reach nothing" },
	[NETWORK] = { FOR_NEW | FOR_IMAGE | FOR_BUILD, 0, "network", "MODE",
		      "none for --no-network, or bridge for --internet" },
	[ALLOW] = { FOR_NEW | FOR_NET | FOR_IMAGE | FOR_BUILD, 0, "allow", "CIDR|NAME,...",
		    "let it reach only these, like *.example.com" },
	[DENY] = { FOR_NEW | FOR_NET | FOR_IMAGE | FOR_BUILD, 0, "deny", "CIDR|NAME,...",
		   "keep it from these; '' for none" },
	[BANDWIDTH] = { FOR_NEW | FOR_NET, 0, "bandwidth", "MBIT",
			"a second, each way; default: 1000; 0: all that the account may use" },
	[SNAPSHOT_EVERY] = { FOR_LASTING, 0, "snapshot-every", "TIME",
			     "keep a snapshot of its disk this often" },
	[SNAPSHOTS_KEPT] = { FOR_LASTING, 0, "snapshots-kept", "N", "of those; default: 3" },
	[COUNT] = { FOR_FORK, 'n', "count", "N", "1 to 100 copies; default: 1" },
	[IDEMPOTENCY_KEY] = { FOR_LASTING, 0, "idempotency-key", "KEY",
			      "a repeat with this key makes nothing new" },
	[COLD] = { FOR_SANDBOX, 0, "cold", NULL, "boot a kernel of its own instead of restoring" },
	[KERNEL] = { FOR_SANDBOX, 0, "kernel", "NAME", "boot one from 'sbx kernel import'" },
	[BOOT_ARGS] = { FOR_SANDBOX, 0, "boot-args", "TEXT",
			"boot with these kernel arguments too" },
	[PIN] = { FOR_SANDBOX, 0, "pin", "CPU,...", "pin each vCPU in turn to these host CPUs" },
	[TRACE] = { FOR_SANDBOX | FOR_LOGS, 0, "trace", NULL,
		    "the log of VM exits and virtio requests" },
	[ENV] = { FOR_NEW | FOR_COMMAND | FOR_CODE, 'e', "env", "K=V",
		  "set a variable; K alone passes yours" },
	[ENV_FILE] = { FOR_NEW | FOR_COMMAND | FOR_CODE, 0, "env-file", "FILE",
		       "set the variables of a .env file; repeatable" },
	[ENVIRONMENT] = { FOR_NEW, 0, "environment", "NAME",
			  "give it this one, and not the default" },
	[NO_ENV] = { FOR_NEW, 0, "no-env", NULL,
		     "give it no environment, and no token of its own" },
	[NO_SNAPSHOTS] = { FOR_NEW, 0, "no-snapshots", NULL, "never keep a snapshot of it" },
	[NO_MONITORING] = { FOR_NEW, 0, "no-monitoring", NULL,
			    "keep no output, log, metrics or history" },
	[USER] = { FOR_COMMAND | FOR_COPY | FOR_FILES, 'u', "user", "USER[:GROUP]",
		   "names or numbers; default: the image's, or root" },
	[WORKDIR] = { FOR_COMMAND, 'w', "workdir", "DIR",
		      "default: the image's, or the user's home" },
	[TIMEOUT] = { FOR_COMMAND, 0, "timeout", "TIME",
		      "in seconds, or like 5m; kills the whole tree" },
	[TTY] = { FOR_TERMINAL, 't', "tty", NULL, "give it a terminal; Enter ~ . disconnects" },
	[INTERACTIVE] = { FOR_TERMINAL, 'i', "interactive", NULL,
			  "pass standard input on, as by default" },
	[NO_STDIN] = { FOR_TERMINAL, 'n', "no-stdin", NULL,
		       "leave standard input unread, as a loop needs" },
	[REMOVE] = { FOR_RUN, 0, "rm", NULL, "delete the sandbox afterwards, as by default" },
	[DETACH] = { FOR_DETACH, 'd', "detach", NULL,
		     "leave it running, and print its id; run prints the sandbox's" },
	[OPEN_STDIN] = { FOR_DETACH, 0, "open-stdin", NULL,
			 "with --detach: take input from 'sbx attach'" },
	[STDOUT_OFFSET] = { FOR_ATTACH, 0, "stdout-offset", "BYTES", "skip this much output" },
	[STDERR_OFFSET] = { FOR_ATTACH, 0, "stderr-offset", "BYTES",
			    "skip this much error output" },
	[SIGNAL] = { FOR_KILL, 's', "signal", "SIGNAL",
		     "default: TERM; KILL reaches the whole tree" },
	[MODE] = { FOR_FILES, 0, "mode", "OCTAL", "put, mkdir: permissions, such as 755" },
	[RECURSIVE] = { FOR_FILES, 'r', "recursive", NULL,
			"rm, watch: also what is in a directory" },
	[OVERWRITE] = { FOR_FILES, 0, "overwrite", NULL, "mv: replace what has the new name" },
	[FOLLOW] = { FOR_FILES, 0, "follow", NULL, "stat: describe a link's target" },
	[FOLLOW_LOG] = { FOR_LOGS, 'f', "follow", NULL, "go on printing until the sandbox stops" },
	[OFFSET] = { FOR_FILES, 0, "offset", "BYTES", "cat: start here" },
	[LENGTH] = { FOR_FILES, 0, "length", "BYTES", "cat: print at most this much" },
	[EXCLUDE] = { FOR_TREE | FOR_FILES, 0, "exclude", "PATTERN",
		      "leave out what matches, as in .gitignore; repeatable" },
	[GITIGNORE] = { FOR_TREE, 0, "gitignore", NULL, "leave out what git ignores here" },
	[DELETE_EXTRAS] = { FOR_SYNC, 0, "delete", NULL,
			    "sync: remove what is not here, unless it is left out" },
	[SIZE] = { FOR_VOLUME, 0, "size", "SIZE", "create, clone: default: 4G, or the original's" },
	[QUIET] = { FOR_LS, 'q', "quiet", NULL, "print only the ids" },
	[ONLY_NAMES] = { FOR_IMAGE | FOR_IMAGES | FOR_VOLUME, 'q', "quiet", NULL,
			 "ls: print only the names" },
	[ALL] = { FOR_RM, 'a', "all", NULL, "every sandbox of the account" },
	[ALL_STATES] = { FOR_LS, 'a', "all", NULL,
			 "stopped and crashed ones too, as 'sbx ls' always does" },
	[FORCE] = { FOR_RM | FOR_RMI | FOR_VOLUME, 'f', "force", NULL,
		    "rm: do not ask, and pass over what does not exist" },
	[FORCE_PRUNE] = { FOR_PRUNE, 'f', "force", NULL, "the same as --yes" },
	[STOPPED_FOR] = { FOR_PRUNE, 0, "stopped-for", "TIME",
			  "only those that stopped this long ago, such as 7d" },
	[BUILD_CACHE] = { FOR_PRUNE, 0, "build-cache", NULL, "the cache of image builds too" },
	[NO_MEMORY] = { FOR_STOP, 0, "no-memory", NULL,
			"keep only the disk, which then boots anew" },
	[LEAVE_OUT] = { FOR_SNAPSHOT | FOR_IMAGE | FOR_COMMIT, 0, "leave-out", "PATH",
			"share, commit: delete this from the copy" },
	[KEEP] = { FOR_SNAPSHOT | FOR_IMAGE | FOR_COMMIT, 0, "keep", "PATH",
		   "share, commit: keep this, though it holds a secret" },
	[USERNAME] = { FOR_IMAGE | FOR_PULL, 0, "username", "NAME",
		       "pull: log in to the registry" },
	[PASSWORD_STDIN] = { FOR_IMAGE | FOR_PULL, 0, "password-stdin", NULL,
			     "pull: read the password from standard input" },
	[PLAIN_HTTP] = { FOR_IMAGE | FOR_PULL, 0, "plain-http", NULL,
			 "pull: reach the registry without TLS" },
	[TAG] = { FOR_IMAGE | FOR_BUILD, 't', "tag", "NAME",
		  "build: the image's name, in place of that operand" },
	[DOCKERFILE] = { FOR_IMAGE | FOR_BUILD, 'f', "file", "FILE",
			 "build: default: Dockerfile in the context" },
	[BUILD_ARG] = { FOR_IMAGE | FOR_BUILD, 0, "build-arg", "K=V",
			"build: set an ARG; K alone passes yours" },
	[TARGET] = { FOR_IMAGE | FOR_BUILD, 0, "target", "STAGE", "build: end with this stage" },
	[BUILD_SECRET] = { FOR_IMAGE | FOR_BUILD, 0, "secret", "SPEC",
			   "build: id=ID,src=FILE or id=ID,env=NAME, for RUN --mount" },
	[NO_CACHE] = { FOR_IMAGE | FOR_BUILD, 0, "no-cache", NULL, "build: run every step anew" },
	[BUILD_CPUS] = { FOR_IMAGE | FOR_BUILD, 0, "cpus", "N", "build: default: 1" },
	[BUILD_MEMORY] = { FOR_IMAGE | FOR_BUILD, 'm', "memory", "SIZE", "build: default: 2G" },
	[BUILD_DISK] = { FOR_IMAGE | FOR_BUILD, 0, "disk", "SIZE",
			 "build: room for the layers; default: 16G" },
	[BUILD_TIMEOUT] = { FOR_IMAGE | FOR_BUILD, 0, "timeout", "TIME", "build: default: 1h" },
	[IMAGE_ENV] = { FOR_IMAGE, 'e', "env", "K=V", "import: add a variable to the image's" },
	[START] = { FOR_NEW_IMAGE, 0, "start", "CMD", "a server that every sandbox begins with" },
	[READY] = { FOR_NEW_IMAGE, 0, "ready", "CMD", "succeeds once that server is ready" },
	[LOCALHOST] = { FOR_HOST, 0, "localhost", NULL, "the server sees localhost as the host" },
	[PUBLIC] = { FOR_HOST, 0, "public", NULL, "ask visitors for no token" },
	[NO_WAKE] = { FOR_HOST, 0, "no-wake", NULL, "a request does not resume the sandbox" },
	[LOGIN] = { FOR_SSH, 'u', "user", "USER", "default: the image's, or root" },
	[IDENTITY] = { FOR_SSH, 'i', "identity", "FILE", "a private key, with FILE.pub beside it" },
	[SSH_CONFIG] = { FOR_SSH, 0, "config", NULL,
			 "print an ssh_config, for scp, sftp and rsync" },
	[THIRD_PARTY] = { FOR_ENV, 0, "third-party", NULL, "create: pass only what is not secret" },
	[NOT_SECRET] = { FOR_ENV, 0, "not-secret", NULL,
			 "set, import: third parties may see these" },
	[ONLY_TO] = { FOR_ENV, 0, "only-to", "HOST,...",
		      "set, import: guests get only placeholders" },
	[SECRET_HEADER] = { FOR_ENV, 0, "header", "NAME,...",
			    "set, import: send them only in these" },
	[KEEP_PREFIX] = { FOR_ENV, 0, "keep-prefix", "TEXT",
			  "set: placeholders start with this too" },
	[IN_GUEST] = { FOR_ENV, 0, "in-guest", NULL,
		       "set, import, repo: guests get the real value" },
	[DRY_RUN] = { FOR_ENV | FOR_PRUNE, 0, "dry-run", NULL,
		      "import, prune: only print what it would do" },
	[SCOPE] = { FOR_KEY | FOR_E2B, 0, "scope", "ACTION,...",
		    "default: what work with sandboxes, images and volumes needs" },
	[KEY_SANDBOX] = { FOR_KEY, 0, "sandbox", "ID,...", "limit it to these" },
	[KEY_ENVIRONMENT] = { FOR_KEY, 0, "environment", "NAME,...", "limit it to these" },
	[OWN_ONLY] = { FOR_KEY, 0, "own-only", NULL,
		       "create: it sees only the sandboxes and snapshots that it makes" },
	[EXPIRES] = { FOR_KEY | FOR_E2B, 0, "expires", "TIME", "default: 90d; 0: never" },
	[KEY_OVERLAP] = { FOR_KEY, 0, "overlap", "TIME",
			  "replace: the old secret works this long; default: 0" },
	[LINK_EXPIRES] = { FOR_LINK, 0, "expires", "TIME",
			   "default: 12h for a sign-in, 1h for a desktop" },
	[BUTTON] = { FOR_MOUSE, 0, "button", "NAME",
		     "left, middle, right, scrollUp or scrollDown" },
	[CLICKS] = { FOR_MOUSE, 0, "count", "N", "click: this many times" },
	[EVENT] = { FOR_WEBHOOK, 0, "event", "TYPE,...",
		    "create: like sandbox.ready; default: all" },
	[OVERLAP] = { FOR_WEBHOOK, 0, "overlap", "TIME",
		      "rotate: the old secret signs too; default: 1d" },
	[OPERATOR] = { FOR_ACCOUNT, 0, "operator", NULL,
		       "create: it manages the node and its accounts" },
	[MAX_SANDBOXES] = { FOR_ACCOUNT, 0, "max-sandboxes", "N",
			    "create, set: default: 100; 0: no limit" },
	[MAX_CPUS] = { FOR_ACCOUNT, 0, "max-cpus", "N", "of all that run; default: 32" },
	[MAX_MEMORY] = { FOR_ACCOUNT, 0, "max-memory", "SIZE", "of all that run; default: 32G" },
	[MAX_DISK] = { FOR_ACCOUNT, 0, "max-disk", "SIZE",
		       "with memory, snapshots, images; default: half the storage" },
	[MAX_BANDWIDTH] = { FOR_ACCOUNT, 0, "max-bandwidth", "MBIT",
			    "of all that run, each way; default: 500" },
	[MAX_DISK_BANDWIDTH] = { FOR_ACCOUNT, 0, "max-disk-bandwidth", "SIZE",
				 "a second, of all that run; default: 200M" },
	[MAX_DISK_IOPS] = { FOR_ACCOUNT, 0, "max-disk-iops", "N",
			    "of all that run; default: 10000" },
	[MAX_REQUESTS] = { FOR_ACCOUNT, 0, "max-requests", "N", "a minute; default: 6000" },
	[YES] = { FOR_ACCOUNT | FOR_RETENTION | FOR_KEY | FOR_STOP | FOR_ENV | FOR_RM | FOR_PRUNE |
			  FOR_NODE,
		  'y', "yes", NULL, "do not ask for a confirmation" },
	[ACCOUNT] = { FOR_RECORDS, 0, "account", "NAME", "another account's, for an operator" },
	[SINCE] = { FOR_RECORDS, 0, "from", "DATE", "like 2026-01-31 or 2026-01-31T12:00:00Z" },
	[UNTIL] = { FOR_RECORDS, 0, "to", "DATE", "up to, and without" },
	[RECORDS] = { FOR_USAGE, 0, "records", NULL, "list the records instead of the totals" },
	[LANGUAGE] = { FOR_EXECUTE, 0, "language", "NAME", "javascript, or python as for FILE.py" },
	[CODE] = { FOR_CODE, 'c', "code", "TEXT", "run this, and not a file or standard input" },
	[CODE_LANGUAGE] = { FOR_CODE, 0, "language", "NAME",
			    "python, javascript, typescript or bash; default: by the file, or "
			    "python" },
	[CODE_CONTEXT] = { FOR_CODE, 0, "context", "ID", "in place of the language's own" },
	[CODE_TIMEOUT] = { FOR_CODE, 0, "timeout", "TIME", "interrupt it after this long" },
	[SAVE] = { FOR_CODE, 0, "save", "FOLDER", "write the pictures that it shows here" },
	[NO_IMAGES] = { FOR_E2B, 0, "no-images", NULL,
			"do not build the stock images that are missing" },
	[TIME_LIMIT] = { FOR_EXECUTE | FOR_INSPECT, 0, "timeout", "TIME",
			 "default: 30s for code, 10s for an inspection" },
	[KEY_FILE] = { FOR_INSPECT, 0, "key", "FILE",
		       "jwt: verify it with this PEM, JWK or JWK set" },
	[SECRET_FILE] = { FOR_INSPECT, 0, "secret", "FILE",
			  "jwt: or with the shared secret in this" },
	[ALGORITHM] = { FOR_INSPECT, 0, "algorithm", "NAME",
			"jwt: accept only this one, such as RS256" },
	[CA_FILE] = { FOR_INSPECT, 0, "ca", "FILE", "trust these issuers, and not the node's" },
	[METHOD] = { FOR_INSPECT, 0, "method", "METHOD",
		     "GET or HEAD; cors: the one to ask about" },
	[HEADER] = { FOR_INSPECT, 0, "header", "NAME[:VALUE]",
		     "cors: a header that the page sets; repeatable" },
	[CREDENTIALS] = { FOR_INSPECT, 0, "credentials", NULL,
			  "cors: the page would send cookies" },
	[REMOTE_NAME] = { FOR_LOGIN, 0, "name", "NAME", "default: the URL's host and port" },
	[REMOTE_CA] = { FOR_LOGIN, 0, "ca", "FILE", "trust these issuers for this daemon" },
	[REMOTE_PLAIN_HTTP] = { FOR_LOGIN, 0, "plain-http", NULL,
				"allow http:// to another machine" },
	[KEY_STDIN] = { FOR_LOGIN, 0, "password-stdin", NULL,
			"read the key from a pipe, as by default" },
	[CONFIG] = { FOR_UP, 0, "config", "FILE",
		     "default: sandboxer.conf; see sandboxer.conf(5)" },
	[EMULATE] = { FOR_UP, 0, "emulate", NULL,
		      "use the emulated host: slow, but needs no root or KVM" },
#define SETTING(member, parser, name, placeholder, kind, flags, fallback, example, help)           \
	[FIRST_SETTING + SETTING_ID_##member] = { SETTING_NOT_FOR_UP & (flags) ? 0 : FOR_UP,       \
						  0,                                               \
						  name,                                            \
						  (kind) == SETTING_SWITCH ? NULL : (placeholder), \
						  help,                                            \
						  &setting_rows[SETTING_ID_##member] },
#include "lib/home/settings.def"
#undef SETTING
	[ONLINE] = { FOR_UP, 0, "online", NULL, "lift --offline, which lasts until then" },
	[PORT] = { FOR_UP, 0, "port", "PORT", "the API's port on 127.0.0.1; default: a free one" },
	[UNBLOCK] = { FOR_UP, 0, "unblock", "CIDR,...", "lift a --block, which lasts until then" },
	[FORGET] = { FOR_UP, 0, "forget", "OPTION,...",
		     "lift others that last, like overcommit or config" },
	[UNTIL_RESTART] = { FOR_NODE, 0, "until-restart", NULL,
			    "drain: its next daemon takes sandboxes again" },
	[NO_WAIT] = { FOR_NODE, 0, "no-wait", NULL, "drain: return when it has begun" },
	[KEEP_RUNNING] = { FOR_DOWN, 0, "keep-running", NULL,
			   "leave sandboxes running, as for an upgrade" },
	[SELF_TEST] = { FOR_DOCTOR, 0, "self-test", NULL, "also boot, restore and run a command" },
	[JSON] = { FOR_JSON, 0, "json", NULL, "print the result as JSON" },
	[HELP] = { UINT64_MAX, 'h', "help", NULL, "show this help" },
};

bool option_is_taken(const struct option_spec *option, uint64_t groups)
{
	return option->groups & groups || option == &options[HELP];
}

static void print_option(const char *flag, const char *help)
{
	for (; *help; flag = "") {
		size_t len = strlen(help);
		const char *space = len > HELP_WIDTH ? memrchr(help, ' ', HELP_WIDTH + 1) : NULL;

		printf("  %-*s %.*s\n", FLAG_WIDTH, flag, (int)(space ? space - help : (int)len),
		       help);
		help = space ? space + 1 : "";
	}
}

void args_print_options(uint64_t groups)
{
	for (const struct option_spec *option = options; option < options + OPTION_COUNT;
	     option++) {
		if (!option_is_taken(option, groups))
			continue;

		autofree char *flag = xasprintf("%c%c%c --%s %s", option->letter ? '-' : ' ',
						option->letter ?: ' ', option->letter ? ',' : ' ',
						option->name, option->value ?: "");

		const char *fallback =
			option->setting && option->value ? option->setting->fallback : NULL;
		autofree char *help = fallback ? xasprintf("%s Default: %s", option->help, fallback)
					       : xstrdup(option->help);

		print_option(flag, help);
	}
}
