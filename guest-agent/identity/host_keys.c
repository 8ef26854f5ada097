#include "guest-agent/identity/host_keys.h"

#include <dirent.h>
#include <fcntl.h>
#include <sodium/crypto_sign_ed25519.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define FOLDER "/etc/ssh"
#define KEY_FILE FOLDER "/ssh_host_ed25519_key"
#define LINE_BYTES 48

struct key_pair {
	uint8_t public[crypto_sign_ed25519_PUBLICKEYBYTES];
	uint8_t secret[crypto_sign_ed25519_SECRETKEYBYTES];
};

/* The layout of OpenSSH's PROTOCOL.key, with no cipher. */
static void put_private_file(struct buffer *out, const struct key_pair *pair)
{
	autobuffer struct buffer public = { 0 }, inner = { 0 }, outer = { 0 };

	ssh_put_public_key(&public, pair->public);
	ssh_put_number(&inner, 0); /* two numbers that match, which shows a right passphrase */
	ssh_put_number(&inner, 0);
	buffer_append(&inner, public.data, public.len);
	ssh_put_string(&inner, pair->secret, sizeof(pair->secret));
	ssh_put_text(&inner, ""); /* comment */
	for (uint8_t padding = 1; inner.len % 8; padding++)
		buffer_append(&inner, &padding, 1);

	buffer_append(&outer, "openssh-key-v1", sizeof("openssh-key-v1"));
	ssh_put_text(&outer, "none"); /* cipher */
	ssh_put_text(&outer, "none"); /* key derivation */
	ssh_put_text(&outer, "");     /* its options */
	ssh_put_number(&outer, 1);
	ssh_put_string(&outer, public.data, public.len);
	ssh_put_string(&outer, inner.data, inner.len);

	buffer_printf(out, "-----BEGIN OPENSSH %s KEY-----\n", "PRIVATE");
	for (size_t at = 0; at < outer.len; at += LINE_BYTES) {
		base64_encode(out, outer.data + at, MIN(outer.len - at, LINE_BYTES));
		buffer_append(out, "\n", 1);
	}
	buffer_printf(out, "-----END OPENSSH %s KEY-----\n", "PRIVATE");
}

static int write_back(int fd)
{
	return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE_AND_WAIT);
}

static int write_file(const char *path, const struct buffer *text, mode_t mode, int (*finish)(int))
{
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	return fd < 0 || write_full(fd, text->data, text->len) < 0 ? -1 : finish(fd);
}

int host_keys_write(const char *path, const uint8_t seed[SSH_KEY_SIZE])
{
	autobuffer struct buffer public_file = { 0 }, private_file = { 0 };
	autofree char *public_path = xasprintf("%s.pub", path);
	struct key_pair pair;

	crypto_sign_ed25519_seed_keypair(pair.public, pair.secret, seed);
	ssh_format_public_key(&public_file, pair.public);
	buffer_append(&public_file, "\n", 1);
	put_private_file(&private_file, &pair);
	unlink(path);
	unlink(public_path);
	/* One commit of the journal covers all. Without it, a power cut could bring old keys back.
	 */
	return write_file(public_path, &public_file, 0644, write_back)
		       ?: write_file(path, &private_file, 0600, fsync);
}

/* Gives how many there were, or -1. */
static int remove_old_keys(void)
{
	DIR *folder = opendir(FOLDER);
	int count = 0;

	for (struct dirent *entry; folder && count >= 0 && (entry = readdir(folder));)
		if (text_after(entry->d_name, "ssh_host_") && entry->d_type != DT_DIR)
			count = unlinkat(dirfd(folder), entry->d_name, 0) ?: count + 1;
	if (folder)
		closedir(folder);
	return count;
}

int host_keys_renew(const uint8_t seed[SSH_KEY_SIZE], bool has_init, struct error *err)
{
	int count = remove_old_keys();
	bool is_wanted = count > 0 || (has_init && access(FOLDER "/sshd_config", F_OK) == 0);

	if (count < 0 || (is_wanted && host_keys_write(KEY_FILE, seed) < 0))
		return error_set(err, errno, "renew the SSH host keys in " FOLDER);
	return 0;
}
