#include "api/sbxd/node_keys.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "api/model/paths.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "lib/home/home.h"

#define SEAL_KEY_VERSION 1
#define NEW_SEAL_KEY PATH_SEAL_KEY ".new"

static int create_owner_key(int home_fd)
{
	char line[sizeof(KEY_PREFIX) + KEY_DIGITS] = KEY_PREFIX;
	struct stat home;

	random_hex(line + strlen(KEY_PREFIX), KEY_DIGITS);
	line[sizeof(line) - 1] = '\n';
	if (fstat(home_fd, &home) < 0 ||
	    replace_file_at(home_fd, HOME_OWNER_KEY, line, sizeof(line), 0600) < 0)
		return -1;
	return fchownat(home_fd, HOME_OWNER_KEY, home.st_uid, home.st_gid, AT_SYMLINK_NOFOLLOW);
}

int owner_key_provide(int home_fd, uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	if (faccessat(home_fd, HOME_OWNER_KEY, F_OK, 0) < 0 && create_owner_key(home_fd) < 0)
		return error_set(err, errno, "write %s in the state folder", HOME_OWNER_KEY);

	autofree char *key = read_line_at(home_fd, HOME_OWNER_KEY);

	if (!key || strlen(key) < KEY_DIGITS)
		return error_set(err, key ? 0 : errno,
				 "%s in the state folder is damaged; remove it to get a new key",
				 HOME_OWNER_KEY);
	secret_hash(key, hash);
	OPENSSL_cleanse(key, strlen(key));
	return 0;
}

static int write_seal_key(const uint8_t key[SEAL_KEY_SIZE])
{
	autoclose int fd = open(NEW_SEAL_KEY, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	autoclose int folder = open(".", O_RDONLY | O_CLOEXEC);
	uint8_t file[1 + SEAL_KEY_SIZE] = { SEAL_KEY_VERSION };

	memcpy(file + 1, key, SEAL_KEY_SIZE);
	if (fd < 0 || write_full(fd, file, sizeof(file)) < 0 || fsync(fd) < 0 ||
	    rename(NEW_SEAL_KEY, PATH_SEAL_KEY) < 0)
		return -1;
	return fsync(folder);
}

int seal_key_replace(const uint8_t key[SEAL_KEY_SIZE], struct error *err)
{
	return write_seal_key(key) < 0
		       ? error_set(err, errno, "write " PATH_SEAL_KEY " in the data folder")
		       : 0;
}

int seal_key_provide(uint8_t key[SEAL_KEY_SIZE], struct error *err)
{
	autobuffer struct buffer file = { 0 };

	random_bytes(key, SEAL_KEY_SIZE);
	if ((access(PATH_SEAL_KEY, F_OK) < 0 && write_seal_key(key) < 0) ||
	    read_file_at(AT_FDCWD, PATH_SEAL_KEY, &file, KIB) < 0)
		return error_set(err, errno, "provide " PATH_SEAL_KEY " in the data folder");
	if (file.len != 1 + SEAL_KEY_SIZE || *file.data != SEAL_KEY_VERSION)
		return error_set(err, 0,
				 PATH_SEAL_KEY
				 " in the data folder is damaged; restore it from a backup");
	memcpy(key, file.data + 1, SEAL_KEY_SIZE);
	return 0;
}
