#include "guest-agent/net/login.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "guest-agent/commands/spawn.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define FOLDER AGENT_FOLDER "/login"
/* sshd gives up at 1,000 variables, and on a configuration of 256 KiB. */
#define SET_BY_SSHD_MAX 500
#define CONFIG_MAX (128 * KIB)

static char script_path[sizeof(FOLDER "/") + 32];

struct login {
	struct buffer config, script;
	unsigned count;
};

static void put_quoted(struct buffer *script, const char *text)
{
	buffer_append(script, "'", 1);
	for (; *text; text++)
		buffer_append(script, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	buffer_append(script, "'", 1);
}

static bool belongs_to_session(const char *name)
{
	autofree char *word = xasprintf(" %s ", name);

	return strstr(" HOME USER LOGNAME SHELL TERM ", word);
}

static void add_variable(struct login *login, const char *name, const char *value)
{
	if (!text_is_name(name, NAME_MAX, "_") || isdigit((uint8_t)*name) ||
	    belongs_to_session(name))
		return;
	if (!strpbrk(value, "\"\\\r\n") && login->count++ < SET_BY_SSHD_MAX &&
	    login->config.len + strlen(value) < CONFIG_MAX)
		buffer_printf(&login->config, " \"%s=%s\"", name, value);
	buffer_printf(&login->script, "export %s=", name);
	put_quoted(&login->script, value);
	buffer_printf(&login->script, "\n");
}

static bool is_set_from(const struct wire_frame *defaults, size_t cursor, const char *name)
{
	struct wire_field other;

	while (wire_next(defaults, WIRE_TAG_ENV, &cursor, &other))
		if (other.len > strlen(name) && other.data[strlen(name)] == '=' &&
		    memcmp(other.data, name, strlen(name)) == 0)
			return true;
	return false;
}

static void add_variables(struct login *login, const struct wire_frame *defaults)
{
	struct wire_field field;

	if (!is_set_from(defaults, 0, "LANG"))
		add_variable(login, "LANG", SPAWN_TERMINAL_LANG);
	for (size_t cursor = 0; wire_next(defaults, WIRE_TAG_ENV, &cursor, &field);) {
		autofree char *pair = xstrndup(field.data, field.len);
		char *value = pair;
		const char *name = strsep(&value, "=");

		if (!value || is_set_from(defaults, cursor, name))
			continue;
		add_variable(login, name, value);
		if (text_equal(name, "PATH"))
			add_variable(login, SPAWN_PATH_VARIABLE, value);
	}
}

int login_prepare(const struct wire_frame *defaults)
{
	if (*script_path && access(LOGIN_CONFIG, F_OK) == 0)
		return 0;

	autofree char *folder = wire_get_text(defaults, WIRE_TAG_CWD);
	struct login login = { 0 };

	login_forget();
	random_hex(stpcpy(script_path, FOLDER "/"), 32);
	buffer_printf(&login.config, "SetEnv " LOGIN_VARIABLE "=%s", script_path);
	buffer_printf(&login.script, "unset " LOGIN_VARIABLE "\n");
	add_variables(&login, defaults);
	buffer_printf(&login.config, "\n");
	/* An editor's terminal starts where the editor has put it. */
	if (folder) {
		buffer_printf(&login.script, "[ \"$PWD\" != \"$HOME\" ] || cd ");
		put_quoted(&login.script, folder);
		buffer_printf(&login.script, " || true\n");
	}
	mkdir(FOLDER, 0711);

	autobuffer struct buffer config = login.config, script = login.script;

	return replace_file_at(AT_FDCWD, script_path, script.data, script.len, 0644)
		       ?: replace_file_at(AT_FDCWD, LOGIN_CONFIG, config.data, config.len, 0600);
}

void login_forget(void)
{
	if (!*script_path)
		return;
	unlink(script_path);
	unlink(LOGIN_CONFIG);
	*script_path = '\0';
}
