#include "api/model/seal.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "tests/unit/test.h"

TEST(what_is_sealed_opens_only_unchanged_and_with_its_key)
{
	autobuffer struct buffer opened = { 0 };

	seal_init((uint8_t[SEAL_KEY_SIZE]){ 1 });

	autofree char *sealed = seal_bytes("a secret", 8), *again = seal_bytes("a secret", 8);

	ck_assert_str_ne(sealed, again);
	ck_assert(unseal_bytes(sealed, &opened) && text_equal(opened.data, "a secret"));
	for (size_t i = 0; i + 4 < strlen(sealed); i++) {
		char before = sealed[i];

		sealed[i] = before == 'A' ? 'B' : 'A';
		ck_assert(!unseal_bytes(sealed, &opened));
		sealed[i] = before;
	}
	seal_init((uint8_t[SEAL_KEY_SIZE]){ 2 });
	ck_assert(!unseal_bytes(sealed, &opened) && !unseal_bytes("", &opened));
}
