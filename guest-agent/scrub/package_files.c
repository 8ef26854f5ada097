/* The newer interface would link all of libcrypto into the agent. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "guest-agent/scrub/package_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* Of a digest's text. It need only rule out chance, since the owner may keep any file. */
#define KEPT_SIZE 16
#define DIGEST_TEXT_MIN 27
#define DIGESTS_MAX (4 << 20)

/* Here '*' matches '/' too, so the lists of a container's or a chroot's packages count. */
static const char *const lists[] = {
	"*/var/lib/dpkg/info/*.md5sums",
	"*/var/lib/dpkg/status*",
	"*/lib/apk/db/installed",
	"*/rpm/rpmdb.sqlite",
	"*/rpm/Packages*",
	"*.dist-info/RECORD",
};

static bool is_list(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (fnmatch(lists[i], path, 0) == 0)
			return true;
	return false;
}

void package_files_learn(struct package_files *files, const char *path)
{
	FILE *list = is_list(path) ? fopen(path, "re") : NULL;
	char word[KEPT_SIZE];
	size_t len = 0;

	if (!list)
		return;
	for (int c = 0; c != EOF;) {
		c = getc_unlocked(list);
		if (c > 0 && (isalnum(c) || strchr("+/_-", c))) {
			if (len < sizeof(word))
				word[len] = c;
			len++;
			continue;
		}
		if (len >= DIGEST_TEXT_MIN && files->digests.len / KEPT_SIZE < DIGESTS_MAX)
			buffer_append(&files->digests, word, sizeof(word));
		len = 0;
	}
	fclose(list);
	files->is_sorted = false;
}

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, KEPT_SIZE);
}

static bool has_text(const struct package_files *files, const char *text)
{
	return bsearch(text, files->digests.data, files->digests.len / KEPT_SIZE, KEPT_SIZE,
		       compare);
}

static bool has_hex(const struct package_files *files, const uint8_t *digest)
{
	char text[KEPT_SIZE + 1];

	for (size_t i = 0; i < KEPT_SIZE / 2; i++)
		snprintf(text + 2 * i, 3, "%02x", digest[i]);
	return has_text(files, text);
}

/* last_two are the alphabet's. */
static bool has_base64(const struct package_files *files, const char *prefix, const uint8_t *digest,
		       const char *last_two)
{
	autobuffer struct buffer text = { 0 };

	buffer_printf(&text, "%s", prefix);
	base64_encode(&text, digest, KEPT_SIZE);
	for (char *at = text.data; *at; at++)
		if (*at == '+' || *at == '/')
			*at = last_two[*at == '/'];
	return has_text(files, text.data);
}

bool package_files_have(struct package_files *files, const char *path)
{
	static char data[64 * KIB];
	uint8_t md5[MD5_DIGEST_LENGTH], sha1[SHA_DIGEST_LENGTH], sha256[SHA256_DIGEST_LENGTH];
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	MD5_CTX for_md5;
	SHA_CTX for_sha1;
	SHA256_CTX for_sha256;
	ssize_t len;

	if (!files->digests.len)
		return false;
	if (!files->is_sorted)
		qsort(files->digests.data, files->digests.len / KEPT_SIZE, KEPT_SIZE, compare);
	files->is_sorted = true;
	MD5_Init(&for_md5);
	SHA1_Init(&for_sha1);
	SHA256_Init(&for_sha256);
	while ((len = read(fd, data, sizeof(data))) > 0) {
		MD5_Update(&for_md5, data, len);
		SHA1_Update(&for_sha1, data, len);
		SHA256_Update(&for_sha256, data, len);
	}
	MD5_Final(md5, &for_md5);
	SHA1_Final(sha1, &for_sha1);
	SHA256_Final(sha256, &for_sha256);
	/* dpkg, rpm, apk and pip */
	return len == 0 &&
	       (has_hex(files, md5) || has_hex(files, sha256) ||
		has_base64(files, "Q1", sha1, "+/") || has_base64(files, "", sha256, "-_"));
}

void package_files_free(struct package_files *files)
{
	buffer_free(&files->digests);
}
