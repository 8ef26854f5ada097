#include "guest-agent/host_keys.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <sodium/crypto_sign_ed25519.h>

#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/random.h"
#include "lib/text.h"

#define FOLDER "/etc/ssh"
#define KEY_FILE FOLDER "/ssh_host_ed25519_key"
#define KEY_TYPE "ssh-ed25519"
#define LINE_BYTES 48

struct key_pair {
	uint8_t public[crypto_sign_ed25519_PUBLICKEYBYTES];
	uint8_t secret[crypto_sign_ed25519_SECRETKEYBYTES];
};

static void put_number(struct buffer *out, uint32_t value)
{
	buffer_append(out, &(uint32_t){ htonl(value) }, sizeof(value));
}

static void put_string(struct buffer *out, const void *data, size_t len)
{
	put_number(out, len);
	buffer_append(out, data, len);
}

static void put_text(struct buffer *out, const char *text)
{
	put_string(out, text, strlen(text));
}

/* The layout of OpenSSH's PROTOCOL.key, with no cipher. */
static void put_private_file(struct buffer *out, const struct key_pair *pair,
			     const struct buffer *public)
{
	autobuffer struct buffer inner = { 0 }, outer = { 0 };

	put_number(&inner, 0); /* two numbers that match, which shows a right passphrase */
	put_number(&inner, 0);
	buffer_append(&inner, public->data, public->len);
	put_string(&inner, pair->secret, sizeof(pair->secret));
	put_text(&inner, ""); /* comment */
	for (uint8_t padding = 1; inner.len % 8; padding++)
		buffer_append(&inner, &padding, 1);

	buffer_append(&outer, "openssh-key-v1", sizeof("openssh-key-v1"));
	put_text(&outer, "none"); /* cipher */
	put_text(&outer, "none"); /* key derivation */
	put_text(&outer, "");	  /* its options */
	put_number(&outer, 1);
	put_string(&outer, public->data, public->len);
	put_string(&outer, inner.data, inner.len);

	buffer_printf(out, "-----BEGIN OPENSSH %s KEY-----\n", "PRIVATE");
	for (size_t at = 0; at < outer.len; at += LINE_BYTES) {
		base64_encode(out, outer.data + at, MIN(outer.len - at, LINE_BYTES));
		buffer_append(out, "\n", 1);
	}
	buffer_printf(out, "-----END OPENSSH %s KEY-----\n", "PRIVATE");
}

/* Synced, or a boot after a power cut could bring the old keys back. */
static int write_file(const char *path, const struct buffer *text, mode_t mode)
{
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	return fd < 0 || write_full(fd, text->data, text->len) < 0 ? -1 : fsync(fd);
}

static int write_new_key(void)
{
	autobuffer struct buffer public = { 0 }, public_file = { 0 }, private_file = { 0 };
	uint8_t seed[crypto_sign_ed25519_SEEDBYTES];
	struct key_pair pair;

	random_bytes(seed, sizeof(seed));
	crypto_sign_ed25519_seed_keypair(pair.public, pair.secret, seed);
	put_text(&public, KEY_TYPE);
	put_string(&public, pair.public, sizeof(pair.public));
	buffer_printf(&public_file, KEY_TYPE " ");
	base64_encode(&public_file, public.data, public.len);
	buffer_append(&public_file, "\n", 1);
	put_private_file(&private_file, &pair, &public);
	return write_file(KEY_FILE, &private_file, 0600)
		       ?: write_file(KEY_FILE ".pub", &public_file, 0644);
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

int host_keys_renew(struct error *err)
{
	int count = remove_old_keys();

	if (count < 0 || (count > 0 && write_new_key() < 0))
		return error_set(err, errno, "renew the SSH host keys in " FOLDER);
	return 0;
}
