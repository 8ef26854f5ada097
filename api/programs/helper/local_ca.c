#include "api/programs/helper/local_ca.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "api/model/paths.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "lib/home/home.h"

#define DAY (24L * 3600)
#define CA_DAYS 7300
/* Apple's systems take no longer one. */
#define LEAF_DAYS 820
#define RENEW_AFTER_DAYS 30

/* Each is one file, with the certificate and then its key. */
struct pair {
	X509 *certificate;
	EVP_PKEY *key;
};

struct extension {
	int id;
	const char *value;
};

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

	if (!PEM_write_bio_X509(text, certificate) ||
	    (key && !PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL)))
		return false;

	long len = BIO_get_mem_data(text, &data);
	autoclose int fd = replace_file_at(folder, path, data, len, key ? 0600 : 0644)
				   ?: openat(folder, path, O_RDONLY | O_CLOEXEC);

	return fsync(fd) == 0;
}

/* issuer may be pair itself. */
static bool issue(struct pair *pair, const struct pair *issuer, const char *title, long days,
		  const struct extension *extension)
{
	X509 *made = pair->certificate = X509_new();
	X509V3_CTX context = { 0 };
	char name[64];
	uint64_t serial;

	random_bytes(&serial, sizeof(serial));
	snprintf(name, sizeof(name), "%s %08x", title, (unsigned)serial);
	pair->key = EVP_EC_gen("P-256");

	bool is_whole = pair->key && X509_set_version(made, X509_VERSION_3) &&
			ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
			X509_gmtime_adj(X509_getm_notBefore(made), -DAY) &&
			X509_gmtime_adj(X509_getm_notAfter(made), days * DAY) &&
			X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
						   (uint8_t *)name, -1, -1, 0) &&
			X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate)) &&
			X509_set_pubkey(made, pair->key);

	X509V3_set_ctx(&context, issuer->certificate, made, NULL, NULL, 0);
	for (; is_whole && extension->id; extension++)
		is_whole = X509_add_ext(
			made, X509V3_EXT_conf_nid(NULL, &context, extension->id, extension->value),
			-1);
	return is_whole && X509_sign(made, issuer->key, EVP_sha256());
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

	return issue(ca, ca, "Sandboxer local CA", CA_DAYS, extensions) &&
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
	struct pair leaf;

	return issue(&leaf, ca, "Sandboxer hosted ports", LEAF_DAYS, extensions) &&
	       write_pem(AT_FDCWD, path, leaf.certificate, leaf.key);
}

static bool is_recent(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && st.st_size &&
	       labs(st.st_mtime - (long)(clock_wall_ns() / NS_PER_S)) < RENEW_AFTER_DAYS * DAY;
}

static bool provide(const char *domain, int home_fd, const char *leaf_path)
{
	autofree char *ca_path = xasprintf(PATH_TLS "/%s.ca", domain);
	struct pair ca;
	bool had_ca = read_pair(ca_path, &ca);

	if (!had_ca)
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
