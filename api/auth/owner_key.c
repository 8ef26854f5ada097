#include "api/auth/owner_key.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <sys/stat.h>

#include "api/auth/access.h"
#include "api/auth/scopes.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/home/home.h"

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

struct replacement {
	sqlite3 *db;
	const uint8_t *hash;
};

static int replace(void *context, struct error *err)
{
	const struct replacement *new = context;
	struct key_row key = { .name = OWNER_KEY_NAME, .scopes = SCOPES_ALL };
	sqlite3 *db = new->db;

	key.account = db_number(
		db_query(db, err,
			 "SELECT min(id) FROM accounts WHERE is_operator AND state = 'open'", ""),
		err);
	autojson json_t *earlier =
		db_texts(db_query(db, err, "SELECT id FROM keys WHERE name = ? AND hash != ?", "tb",
				  key.name, new->hash, (size_t)SECRET_HASH_SIZE),
			 err);
	struct key_row known;
	int is_known = key_rows_by_hash(db, new->hash, &known, err);
	json_t *id;
	size_t i;

	if (key.account < 0 || !earlier || is_known < 0)
		return -1;
	json_array_foreach(earlier, i, id)
		if (access_revoke_key(db, json_string_value(id), err) < 0)
			return -1;
	if (!(is_known && text_equal(known.name, key.name)) &&
	    key_rows_insert(db, &key, new->hash, err) < 0)
		return -1;
	return db_commit(db_query(db, err, "REPLACE INTO node VALUES ('owner_key', ?)", "b",
				  new->hash, (size_t)SECRET_HASH_SIZE),
			 true, err);
}

int owner_key_install(sqlite3 *db, const uint8_t hash[SECRET_HASH_SIZE], struct error *err)
{
	int64_t is_known =
		db_number(db_query(db, err, "SELECT value = ? FROM node WHERE name = 'owner_key'",
				   "b", hash, (size_t)SECRET_HASH_SIZE),
			  err);

	if (is_known)
		return is_known < 0 ? -1 : 0;
	int64_t is_revoked =
		db_number(db_query(db, err, "SELECT 1 FROM revoked_keys WHERE hash = ?", "b", hash,
				   (size_t)SECRET_HASH_SIZE),
			  err);

	if (is_revoked > 0)
		log_line(HOME_OWNER_KEY " holds a key that was revoked or replaced; put the "
					"current one there, or remove the file to get a new one");
	if (is_revoked)
		return is_revoked < 0 ? -1 : 0;
	return db_atomically(db, true, replace, &(struct replacement){ db, hash }, err);
}
