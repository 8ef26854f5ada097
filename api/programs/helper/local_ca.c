#include "api/programs/helper/local_ca.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "api/model/paths.h"
#include "api/programs/common/issue.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "lib/home/home.h"

#define DAY (24L * 3600)
#define CA_DAYS 7300
/* Apple's systems take no longer one. */
#define LEAF_DAYS 820
#define RENEW_AFTER_DAYS 30

#define EGRESS_CA PATH_TLS "/egress.pem"
/* They go into a start message. */
#define PUBLIC_ROOTS_MAX (512 * KIB)

/* Each is one file, with the certificate and then its key. */
static bool read_pair(const char *path, struct pair *pair)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	pair->certificate = PEM_read_X509(file, NULL, NULL, NULL);
	pair->key = PEM_read_PrivateKey(file, NULL, NULL, "");
	fclose(file);
	return pair->certificate && pair->key;
}

static bool write_pem(int folder, const char *path, X509 *certificate, EVP_PKEY *key)
{
	BIO *text = BIO_new(BIO_s_mem());
	char *data;

	bool is_encoded = PEM_write_bio_X509(text, certificate) &&
			  (!key || PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL));
	long len = BIO_get_mem_data(text, &data);
	autoclose int fd = !is_encoded ? -1
				       : replace_file_at(folder, path, data, len, key ? 0600 : 0644)
						 ?: openat(folder, path, O_RDONLY | O_CLOEXEC);

	BIO_free(text);
	return fsync(fd) == 0;
}

static bool make_ca(struct pair *ca, const char *path, const char *domain)
{
	autofree char *names = xasprintf(
		"critical,permitted;DNS:%s,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::", domain);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_name_constraints, names },
		{ 0 },
	};

	return issue_certificate(ca, ca, "Sandboxer local CA", CA_DAYS, extensions) &&
	       write_pem(AT_FDCWD, path, ca->certificate, ca->key);
}

static bool make_leaf(const struct pair *ca, const char *path, const char *domain)
{
	autofree char *names = xasprintf("DNS:*.%s", domain);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid" },
		{ NID_subject_alt_name, names },
		{ 0 },
	};
	struct pair leaf = { 0 };

	return issue_certificate(&leaf, ca, "Sandboxer hosted ports", LEAF_DAYS, extensions) &&
	       write_pem(AT_FDCWD, path, leaf.certificate, leaf.key);
}

static bool is_recent(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && st.st_size &&
	       labs(st.st_mtime - (long)(clock_wall_ns() / NS_PER_S)) < RENEW_AFTER_DAYS * DAY;
}

static bool is_issued_by(const char *path, const struct pair *ca)
{
	struct pair leaf = { 0 };

	return read_pair(path, &leaf) && X509_verify(leaf.certificate, ca->key) == 1;
}

static bool provide(const char *domain, int home_fd, const char *leaf_path)
{
	autofree char *ca_path = xasprintf(PATH_TLS "/%s.ca", domain);
	struct pair ca = { 0 };
	bool had_ca = read_pair(ca_path, &ca);

	if (!had_ca || !is_issued_by(leaf_path, &ca))
		unlink(leaf_path);
	return (had_ca || make_ca(&ca, ca_path, domain)) &&
	       (is_recent(leaf_path) || make_leaf(&ca, leaf_path, domain)) &&
	       write_pem(home_fd, HOME_CA, ca.certificate, NULL);
}

/* In a child, which frees nothing, so that the CA's key is never in memory that the daemon
 * inherits. */
int local_ca_provide(const char *domain, int home_fd, struct tls_files *files, struct error *err)
{
	int status = -1;

	files->certificate = files->key = xasprintf(PATH_TLS "/%s.leaf", domain);
	mkdir(PATH_TLS, 0700);

	pid_t pid = fork();

	if (pid == 0)
		_exit(provide(domain, home_fd, files->key) ? 0 : errno ?: EIO);
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0)
		return error_set(err, pid < 0 ? errno : WEXITSTATUS(status),
				 "make a certificate for %s", domain);
	return 0;
}

static bool make_egress_ca(void)
{
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{ NID_subject_key_identifier, "hash" },
		{ 0 },
	};
	struct pair ca = { 0 };

	mkdir(PATH_TLS, 0700);

	bool is_made = issue_certificate(&ca, &ca, "Sandboxer egress CA", CA_DAYS, extensions) &&
		       write_pem(AT_FDCWD, EGRESS_CA, ca.certificate, ca.key);

	X509_free(ca.certificate);
	EVP_PKEY_free(ca.key);
	return is_made;
}

/* Empty if there is no such file. */
static char *read_text(const char *path, size_t max)
{
	autobuffer struct buffer text = { 0 };

	return xstrdup(path && read_file_at(AT_FDCWD, path, &text, max) == 0 ? buffer_text(&text)
									     : "");
}

int egress_ca_provide(const struct settings *settings, struct host *host, struct error *err)
{
	static const char end[] = "-----END CERTIFICATE-----\n";
	struct stat st;

	/* A power cut can leave it empty before any guest has seen it. */
	if ((stat(EGRESS_CA, &st) < 0 || !st.st_size) && !make_egress_ca())
		return error_set(err, errno, "make " EGRESS_CA " in the data folder");
	host->egress_ca = read_text(EGRESS_CA, 64 * KIB);

	char *key = strstr(host->egress_ca, end);

	if (!key || !strstr(key, "PRIVATE KEY-----"))
		return error_set(err, 0,
				 EGRESS_CA
				 " in the data folder is damaged; restore it from a backup, or "
				 "remove it to get a new one");
	key += strlen(end);
	host->egress_key = xstrdup(key);
	*key = '\0';
	host->public_roots = read_text("/etc/ssl/certs/ca-certificates.crt", PUBLIC_ROOTS_MAX);
	host->upstream_roots = read_text(settings->upstream_ca, 16 * MIB);
	return 0;
}

json_t *local_ca_list_files(const struct settings *settings)
{
	autofree char *path = xasprintf(PATH_TLS "/%s.ca", settings->domain);
	struct pair ca = { 0 };

	mkdir(PATH_TLS, 0700);
	if (!settings->tls_cert && !read_pair(path, &ca))
		make_ca(&ca, path, settings->domain);
	X509_free(ca.certificate);
	EVP_PKEY_free(ca.key);

	autofree char *local = read_text(settings->tls_cert ? NULL : path, 64 * KIB),
		      *egress = read_text(EGRESS_CA, 64 * KIB);

	if (!*egress && make_egress_ca()) {
		free(egress);
		egress = read_text(EGRESS_CA, 64 * KIB);
	}
	return json_pack("{ss* ss*}", path, text_or_null(local), EGRESS_CA, text_or_null(egress));
}
