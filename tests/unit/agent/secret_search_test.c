#include "guest-agent/scrub/secret_search.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "api/model/secrets/telltales.h"
#include "guest-agent/scrub/package_files.h"
#include "lib/base/alloc.h"
#include "lib/base/fdio.h"
#include "tests/unit/test.h"

#define TOKEN "tk_9fQ2xL7mB4vZ8cN1dH5s"
#define BODY "MC4CAQAwBQYDK2VwBCIEIGp0aGlzIGlzIG5vIGtleSBhdCBhbGwsIGp1c3Q0NTY3"
/* In two parts, so that this file holds no key. */
#define FIRST_LINE(kind)             \
	"-----BEGIN " kind "PRIVATE" \
	" KEY-----"
#define DIGITS "0123456789abcdef0123456789abcdef0123456789abcdef"

static struct secret_search search;
static struct telltales telltales;

static void search_for(const char *secret)
{
	telltales_free(&telltales);
	telltales_init(&telltales);
	telltales_add(&telltales, "it", secret, strlen(secret));
	secret_search_init(&search, telltales.salt, (struct telltale *)telltales.all.data,
			   telltales.all.len / sizeof(struct telltale));
}

static unsigned weight_in_file(int fd)
{
	struct secret_find find = { 0 };

	ck_assert_int_eq(secret_search_file(&search, fd, &find), 0);
	return find.weight;
}

static unsigned weight_in(const char *data, size_t len)
{
	autoclose int fd = test_file(data, len);

	return weight_in_file(fd);
}

TEST(secrets_are_found_in_the_forms_that_programs_write)
{
	static const struct {
		const char *secret, *file;
		unsigned weight;
	} cases[] = {
		{ TOKEN, TOKEN, FOUND_SURELY },
		{ " " TOKEN "\n", "Bearer" TOKEN "x", FOUND_SURELY },
		{ TOKEN, "tk_9fQ2xL7mB4vZ8cN1dH5", FOUND_NOTHING },
		{ TOKEN, "tk_9fQ2xL7mX4vZ8cN1dH5s", FOUND_NOTHING },
		{ TOKEN, "dGtfOWZRMnhMN21CNHZaOGNOMWRINXM=", FOUND_SURELY },
		{ TOKEN, "Basic YTp0a185ZlEyeEw3bUI0dlo4Y04xZEg1cw==", FOUND_SURELY },
		{ TOKEN, "Basic YWJjOnRrXzlmUTJ4TDdtQjR2WjhjTjFkSDVz", FOUND_SURELY },
		{ "say \"open\" sesame", "{\"a\": \"say \\\"open\\\" sesame\"}", FOUND_SURELY },
		{ "p@ss word/here", "?p=p%40ss%20word%2Fhere", FOUND_SURELY },
		{ "{\n \"token\": \"" TOKEN "\"\n}", "token: " TOKEN, FOUND_SURELY },
		{ "a=https://example.com/oauth2/v1/certs\nb=c", "//example.com/oauth2/v1/certs",
		  FOUND_NOTHING },
		{ "db://me:hunter2@host/a", "password=hunter2\n", FOUND_UNLESS_PACKAGED },
		{ "hunter2", "hunter2", FOUND_UNLESS_PACKAGED },
		{ "hunter2", "hunter22 ahunter2", FOUND_NOTHING },
		{ "abc", "abc", FOUND_NOTHING },
		{ "", "", FOUND_NOTHING },
		{ "", FIRST_LINE("") "\n" BODY "\n", FOUND_UNLESS_PACKAGED },
		{ "", "\"" FIRST_LINE("RSA ") "\\nProc-Type: 4\\n\\n" BODY, FOUND_UNLESS_PACKAGED },
		{ "", "Private-Lines: 1\r\n" BODY, FOUND_UNLESS_PACKAGED },
		{ "", FIRST_LINE("") "\n...\n-----END PRIVATE KEY-----\n" BODY, FOUND_NOTHING },
		{ "", "-----BEGIN CERTIFICATE-----\n" BODY, FOUND_NOTHING },
		{ TOKEN, FIRST_LINE("") "\n" BODY "\n" TOKEN, FOUND_SURELY },
		{ "", "sbx_" DIGITS, FOUND_SURELY },
		{ "", "sbx_port_" DIGITS, FOUND_SURELY },
		{ "", "sbx_self_" DIGITS " sbx_share_...", FOUND_NOTHING },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		search_for(cases[i].secret);
		ck_assert_msg(weight_in(cases[i].file, strlen(cases[i].file)) == cases[i].weight,
			      "\"%s\" in \"%s\"", cases[i].secret, cases[i].file);
	}
}

TEST(a_key_in_der_is_found)
{
	char key[48] = "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

	search_for("");
	ck_assert_uint_eq(weight_in(key, sizeof(key)), FOUND_UNLESS_PACKAGED);
	ck_assert_uint_eq(weight_in(key, sizeof(key) - 1), FOUND_NOTHING);
}

TEST(neither_the_end_of_a_chunk_nor_a_hole_hides_or_makes_a_secret)
{
	static const struct {
		const char *secret, *text;
		unsigned weight;
	} cases[] = { { TOKEN, TOKEN, FOUND_SURELY },
		      { "hunter2", "ahunter2 hunter2a", FOUND_NOTHING },
		      { "", FIRST_LINE("") "\n" BODY, FOUND_UNLESS_PACKAGED } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t len = strlen(cases[i].text);

		search_for(cases[i].secret);
		for (size_t before = 0; before <= MIN(len, 18); before++) {
			autoclose int fd = test_file("a", 1);

			ck_assert_int_eq(pwrite_full(fd, cases[i].text, len, MIB - before), 0);
			ck_assert_uint_eq(weight_in_file(fd), cases[i].weight);
		}
	}

	autoclose int sparse = test_file("", 0);

	search_for(TOKEN);
	ck_assert_int_eq(pwrite_full(sparse, TOKEN, strlen(TOKEN), UINT64_C(1) << 40), 0);
	ck_assert_uint_eq(weight_in_file(sparse), FOUND_SURELY);
}

TEST(settings_are_not_searched_for)
{
	ck_assert(!telltales_suit_secret("NODE_ENV", "production"));
	ck_assert(!telltales_suit_secret("USE_TOKEN", "True"));
	ck_assert(!telltales_suit_secret("PORT", "3000"));
	ck_assert(!telltales_suit_secret("KEY_FILE", "/etc/app/key.pem"));
	ck_assert(telltales_suit_secret("CARD_PIN", "3000"));
	ck_assert(telltales_suit_secret("A", "swordfish"));
	ck_assert(telltales_suit_secret("A", "/9fQ2xL7/mB4vZ8cN1dH5s"));

	ck_assert(!telltales_suit_variable("LANG", "en_US.UTF-8"));
	ck_assert(!telltales_suit_variable("API", "https://api.example.com/v1"));
	ck_assert(telltales_suit_variable("A", TOKEN));
	ck_assert(telltales_suit_variable("DB", "db://me:word@host"));
	ck_assert(telltales_suit_variable("DB_PASSWORD", "swordfish"));
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return remove(path);
}

static void put_file(const char *path, const char *text)
{
	autofree char *above = xstrdup(path);

	for (char *slash = above; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(above, 0700);
	}
	ck_assert_int_eq(replace_file_at(AT_FDCWD, path, text, strlen(text), 0600), 0);
}

/* The digests are those of "abc". */
TEST_EACH(only_a_file_as_its_package_brought_it_counts, 4)
{
	static const char *const lists[][2] = {
		{ "./var/lib/dpkg/info/a.md5sums", "900150983cd24fb0d6963f7d28e17f72  usr/a\n" },
		{ "./lib/apk/db/installed", "R:a\nZ:Q1qZk+NkcGgWq6PiVxeFDCbJzQ2J0=\n" },
		{ "./a.dist-info/RECORD",
		  "a,sha256=ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0,3" },
		{ "./var/lib/rpm/rpmdb.sqlite",
		  "\1ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" },
	};
	char folder[] = "/tmp/packages.XXXXXX";
	struct package_files files = { 0 };

	ck_assert(mkdtemp(folder) && chdir(folder) == 0);
	put_file(lists[variant][0], lists[variant][1]);
	put_file("./notes", lists[variant][1]);
	put_file("./same", "abc");
	put_file("./changed", "abd");
	package_files_learn(&files, "./notes");
	ck_assert(!package_files_have(&files, "same"));
	package_files_learn(&files, lists[variant][0]);
	ck_assert(package_files_have(&files, "same") && !package_files_have(&files, "changed"));
	package_files_free(&files);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
