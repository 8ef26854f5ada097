#include "guest-agent/identity/trust.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "guest-agent/base/own_folder.h"
#include "guest-agent/files/file_entries.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define CA_FILE AGENT_FOLDER "/ca.pem"
#define STORE_MAX (8 * MIB)

/* A store is changed on the disk: one that was covered by a mount could not be updated. */
static const struct store {
	const char *bundle;
	const char *source; /* from which the system's own tool makes the bundle anew */
} stores[] = {
	{ "/etc/ssl/certs/ca-certificates.crt",
	  "/usr/local/share/ca-certificates/sandboxer-egress.crt" },
	{ "/etc/pki/tls/certs/ca-bundle.crt",
	  "/etc/pki/ca-trust/source/anchors/sandboxer-egress.crt" },
	{ "/etc/ssl/ca-bundle.pem", "/etc/pki/trust/anchors/sandboxer-egress.crt" },
};

/* Each takes the place of a program's own roots. */
static const char *const bundle_variables[] = {
	"SSL_CERT_FILE",     "REQUESTS_CA_BUNDLE",
	"CURL_CA_BUNDLE",    "GIT_SSL_CAINFO",
	"PIP_CERT",	     "AWS_CA_BUNDLE",
	"CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};
/* Each adds to them. */
static const char *const ca_variables[] = { "NODE_EXTRA_CA_CERTS", "DENO_CERT" };

static bool is_file(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISREG(st.st_mode);
}

/* Unless it has that already. A file that is missing or empty gets start first. */
static int add_to_file(const char *path, struct wire_field start, struct wire_field ca)
{
	autobuffer struct buffer present = { 0 }, added = { 0 };
	struct error ignored;

	file_entries_make_parents(path, &ignored);

	autoclose int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0644);

	if (fd < 0 || !is_file(path) || read_to_end(fd, &present, STORE_MAX) < 0)
		return -1;
	if (memmem(buffer_text(&present), present.len, ca.data, ca.len))
		return 0;
	if (!present.len)
		buffer_append(&added, start.data, start.len);
	else if (present.data[present.len - 1] != '\n')
		buffer_append(&added, "\n", 1);
	buffer_append(&added, ca.data, ca.len);
	return write_full(fd, added.data, added.len);
}

/* Gives the bundle, or NULL. An image with no store gets the host's public roots as well. */
static const char *install(struct wire_field ca, struct wire_field roots)
{
	const struct wire_field nothing = { 0 };
	const struct store *found = stores;

	while (found < stores + ARRAY_SIZE(stores) && !is_file(found->bundle))
		found++;
	if (found == stores + ARRAY_SIZE(stores))
		found = stores;
	if (add_to_file(CA_FILE, nothing, ca) < 0 || add_to_file(found->bundle, roots, ca) < 0) {
		log_line("add the node's CA to %s: %m", found->bundle);
		return NULL;
	}
	unlink(found->source);
	add_to_file(found->source, nothing, ca);
	return found->bundle;
}

static void put_variables(struct buffer *defaults, const char *const *names, size_t count,
			  const char *path)
{
	for (size_t i = 0; i < count; i++) {
		autofree char *pair = xasprintf("%s=%s", names[i], path);

		wire_put_text(defaults, WIRE_TAG_ENV, pair);
	}
}

void trust_apply(const struct wire_frame *start, struct buffer *defaults)
{
	static char *installed;
	static const char *bundle;
	struct wire_field ca = wire_get(start, WIRE_TAG_TRUSTED_CA);
	autofree char *wanted = wire_get_text(start, WIRE_TAG_TRUSTED_CA);

	if (!wanted)
		return;
	if (!bundle || !text_equal(installed, wanted)) {
		bundle = install(ca, wire_get(start, WIRE_TAG_PUBLIC_ROOTS));
		free(installed);
		installed = xstrdup(wanted);
	}
	if (!bundle)
		return;
	put_variables(defaults, bundle_variables, ARRAY_SIZE(bundle_variables), bundle);
	put_variables(defaults, ca_variables, ARRAY_SIZE(ca_variables), CA_FILE);
}
