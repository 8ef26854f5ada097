#include "api/sbxd/help.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/home/config_file.h"
#include "lib/home/home.h"
#include "lib/home/settings.h"

#define WIDTH 80
#define HELP_INDENT "                         "

static const char usage[] =
	"Usage: sbxd [OPTIONS]\n"
	"\n"
	"The Sandboxer daemon, in the foreground. Start it as root; 'sbx up' and the\n"
	"service do. On SIGTERM it saves every sandbox and exits. On SIGUSR2 it exits and\n"
	"leaves them running, for the next daemon to take over.\n"
	"\n"
	"  --home DIR             where clients find its URL and key (SANDBOXER_HOME)\n"
	"  --data DIR             where it keeps its database and disks (DIR/data)\n"
	"  --system               be the service: in " SERVICE_HOME
	", as the user\n" HELP_INDENT SERVICE_ACCOUNT ", and open to that user's group\n"
	"  --config FILE          default: " CONFIG_FILE_NAME
	" in the state folder, or else\n" HELP_INDENT "the installed one\n"
	"  --check                check the flags and the config file, and exit\n"
	"  --example-config       print a config file that explains every setting\n"
	"  --attached             print the public ranges that this machine is attached "
	"to,\n" HELP_INDENT "which sandboxes cannot reach, and again after each change\n"
	"  --help, --version\n"
	"\n"
	"The config file has the same settings as these flags. A flag overrides the file,\n"
	"or adds to its list. Except for the service, --offline, --block, the limits and\n"
	"--config last in the state folder until 'sbx up' lifts them by name.\n"
	"\n";

static const char config_header[] =
	"# The settings of Sandboxer's daemon. Each line is KEY = VALUE, or a comment.\n"
	"# A list takes commas, or several lines. A relative path starts in this folder.\n"
	"# The daemon reads the file that --config names, or " CONFIG_FILE_NAME " in its state\n"
	"# folder, or else the installed one, /etc/sandboxer/" CONFIG_FILE_NAME ".\n"
	"#\n"
	"# 'sbxd --check' checks this file. A change takes a restart, which leaves\n"
	"# sandboxes running: 'systemctl restart sandboxer', or for a daemon of your own\n"
	"# 'sbx down --keep-running' and 'sbx up'.\n";

/* The caller has printed as much of the first line as the indent would fill. */
static void print_wrapped(const char *text, const char *indent)
{
	size_t column = strlen(indent);

	for (bool is_first = true; *text; is_first = false) {
		size_t len = strcspn(text, " ");

		if (!is_first && column + 1 + len > WIDTH)
			column = printf("\n%s", indent) - 1;
		else if (!is_first)
			column += printf(" ");
		column += printf("%.*s", (int)len, text);
		text += len + strspn(text + len, " ");
	}
	putchar('\n');
}

void help_print_usage(void)
{
	const int flag_width = strlen(HELP_INDENT);

	fputs(usage, stdout);
	for_each_setting(each) {
		bool has_value = each->kind != SETTING_SWITCH;
		autofree char *text =
			has_value && each->fallback
				? xasprintf("%s Default: %s.", each->help, each->fallback)
				: xstrdup(each->help);
		int used = printf("  --%s %s", each->name, has_value ? each->placeholder : "");

		if (used + 2 > flag_width)
			fputs("\n" HELP_INDENT, stdout);
		else
			printf("%*s", flag_width - used, "");
		print_wrapped(text, HELP_INDENT);
	}
}

void help_print_config(void)
{
	fputs(config_header, stdout);
	for_each_setting(each) {
		autofree char *text = xasprintf("%s %s", each->help,
						each->fallback ? "Default:" : "For example:");

		fputs("\n# ", stdout);
		print_wrapped(text, "# ");
		printf("#%s = %s\n", each->name, each->fallback ?: each->example);
	}
}
