/* Shows decisions of sbx-image that cannot be seen from outside without connecting somewhere. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "api/programs/image/confine.h"
#include "api/programs/image/pull/registry.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* Prints the repository's URL and the full name, then checks a URL that it might point to. */
static int show_registry(const char *name, bool plain_http, const char *next_url, struct error *err)
{
	struct reference reference;

	if (reference_parse(name, &reference, err) < 0)
		return -1;
	autoregistry struct registry registry = registry_new(&reference, NULL, NULL, plain_http);
	autofree char *full_name = reference_format(&reference);

	printf("%s://%s/v2/%s %s\n", registry.scheme, reference.host, reference.repository,
	       full_name);
	return next_url ? url_check(next_url, registry.plain_http, err) : 0;
}

static void show_call(const char *name, bool failed)
{
	printf("%s %s\n", name, failed ? strerrorname_np(errno) : "allowed");
}

static int show_confinement(char *program, struct error *err)
{
	struct stat st;

	if (confine(&(struct options){ .max_bytes = MIB, .max_entries = 1 }, err) < 0)
		return -1;
	show_call("open", open(program, O_RDONLY) < 0);
	show_call("stat", stat(program, &st) < 0);
	show_call("socket", socket(AF_UNIX, SOCK_STREAM, 0) < 0);
	show_call("code",
		  mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
	show_call("exec", execv(program, (char *[]){ program, NULL }) < 0);
	show_call("fork", fork() < 0);
	show_call("fstat", fstat(STDOUT_FILENO, &st) < 0);
	return 0;
}

int main(int argc, char **argv)
{
	struct error err = { .text = "usage: confined | tls|plain REFERENCE [URL]" };
	int status = -1;

	if (argc == 2 && text_equal(argv[1], "confined"))
		status = show_confinement(argv[0], &err);
	else if (argc > 2)
		status = show_registry(argv[2], text_equal(argv[1], "plain"), argv[3], &err);
	if (status < 0)
		puts(err.text);
	return status < 0;
}
