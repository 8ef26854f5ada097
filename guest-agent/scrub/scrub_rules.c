#include "guest-agent/scrub/scrub_rules.h"

#include <fnmatch.h>

#include "guest-agent/commands/history_names.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* In any directory, with all that is in them. */
static const char *const anywhere[] = {
	".ssh",
	".gnupg",
	".aws",
	".azure",
	".kube",
	".password-store",
	".netrc",
	".git-credentials",
	".npmrc",
	".pypirc",
	".pgpass",
	".my.cnf",
	".vault-token",
	".s3cfg",
	".boto",
	".yarnrc.yml",
	"pip.conf",
	"rclone.conf",
	".rclone.conf",
	".claude.json",
	".claude/.credentials.json",
	".codex/auth.json",
	".gemini/oauth_creds.json",
	".config/github-copilot",
	".env",
	".envrc",
	".docker/config.json",
	".config/gh",
	".config/glab-cli",
	".config/gcloud",
	".config/git/credentials",
	".config/containers/auth.json",
	".cargo/credentials",
	".cargo/credentials.toml",
	".gem/credentials",
	".m2/settings.xml",
	".terraform.d/credentials.tfrc.json",
	".cache/huggingface/token",
	".local/share/keyrings",
	".local/share/fish/fish_history",
	".git/FETCH_HEAD",
	".git/logs",
};

/* Here '*' matches '/' too. */
static const char *const patterns[] = {
	"/etc/ssh/ssh_host_*",	 "/etc/ssl/private/*",
	"/etc/shadow-",		 "/etc/gshadow-",
	"/etc/passwd-",		 "/etc/security/opasswd",
	"/etc/apt/auth.conf",	 "/etc/apt/auth.conf.d/*",
	"/var/backups/*shadow*", "/var/log/[uwb]tmp*",
	"/var/log/lastlog",	 "/var/log/auth.log*",
	"/var/log/journal/*",	 "/var/lib/systemd/random-seed",
	"/lost+found/*",	 "*/.env.*",
};

static const char *const kept_patterns[] = { "*/.env.example", "*/.env.sample", "*/.env.template" };
static const char *const password_files[] = { "/etc/shadow", "/etc/gshadow", "/etc/passwd" };
static const char *const git_files[] = {
	"*/.git/modules/*/config", "*.git/config",	   "*/.gitconfig",
	"/etc/gitconfig",	   "*/.config/git/config", "*/.gitmodules"
};

static bool ends_in(const char *path, const char *name)
{
	size_t len = strlen(path), name_len = strlen(name);

	return len > name_len && path[len - name_len - 1] == '/' &&
	       text_equal(path + len - name_len, name);
}

static bool matches_any(const char *path, const char *const *list, size_t count)
{
	while (count--)
		if (fnmatch(list[count], path, 0) == 0)
			return true;
	return false;
}

#define MATCHES(path, list) matches_any(path, list, ARRAY_SIZE(list))

static bool is_history(const char *path)
{
	const char *user = text_after(path, "/home/"), *in_home = text_after(path, "/root/");

	if (user && strchr(user, '/'))
		in_home = strchr(user, '/') + 1;
	return history_is_usual(basename(path)) || (in_home && history_is_in_home(in_home));
}

bool scrub_rules_leave_out(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(anywhere); i++)
		if (ends_in(path, anywhere[i]))
			return true;
	return is_history(path) || (MATCHES(path, patterns) && !MATCHES(path, kept_patterns));
}

int scrub_rules_visit_below(const char *link, int (*visit)(const char *path))
{
	for (size_t i = 0; i < ARRAY_SIZE(anywhere); i++) {
		for (const char *rest = anywhere[i]; (rest = strchr(rest + 1, '/'));) {
			autofree char *start = xstrndup(anywhere[i], rest - anywhere[i]);
			autofree char *path =
				ends_in(link, start) ? xasprintf("%s%s", link, rest) : NULL;

			if (path && visit(path) != 0)
				return -1;
		}
	}
	return 0;
}

/* "x" says that the password is in the other file, and "*" is one that nothing matches. */
static void drop_password(char *line, struct buffer *out)
{
	const char *name = strsep(&line, ":"), *password = strsep(&line, ":");

	if (line)
		buffer_printf(out, "%s:%s:%s\n", name, text_equal(password, "x") ? "x" : "*", line);
}

static void drop_git_credentials(char *line, struct buffer *out)
{
	static const char *const settings[] = { "extraheader", "password", "token", "helper",
						"smtppass" };
	const char *setting = line + strspn(line, " \t");

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (strncasecmp(setting, settings[i], strlen(settings[i])) == 0)
			return;
	/* The "user:password@" or "token@" of each http or https URL. */
	for (char *at = line; (at = strstr(at, "http"));) {
		char *host = (char *)(text_after(at, "https://") ?: text_after(at, "http://"));
		const char *sign = host ? memrchr(host, '@', strcspn(host, "/ \t\"")) : NULL;

		if (sign)
			memmove(host, sign + 1, strlen(sign + 1) + 1);
		at += strlen("http");
	}
	buffer_printf(out, "%s\n", line);
}

scrub_edit *scrub_rules_editor(const char *path)
{
	if (MATCHES(path, password_files))
		return drop_password;
	return MATCHES(path, git_files) ? drop_git_credentials : NULL;
}
