/* The newer interface would link all of libcrypto into the agent. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "guest-agent/scrub/secret_search.h"

#include <ctype.h>
#include <openssl/sha.h>

#include "guest-agent/scrub/key_formats.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define CHUNK_SIZE MIB

static int by_head(const void *a, const void *b)
{
	return ((const struct telltale *)a)->head - ((const struct telltale *)b)->head;
}

void secret_search_init(struct secret_search *search, const void *salt, struct telltale *telltales,
			size_t count)
{
	memcpy(search->salt, salt, sizeof(search->salt));
	if (count)
		qsort(telltales, count, sizeof(*telltales), by_head);
	search->telltales = telltales;
	search->longest = KEY_FORMATS_SPAN;
	for (size_t head = 0, i = 0; head <= SECRET_SEARCH_HINTS; head++) {
		search->first[head] = i;
		for (; i < count && telltales[i].head == head; i++)
			search->longest = MAX(search->longest, telltales[i].len);
	}
}

static void note(struct secret_find *find, bool is_sure, uint32_t label)
{
	if (is_sure || find->weight == FOUND_NOTHING)
		*find = (struct secret_find){ is_sure ? FOUND_SURELY : FOUND_UNLESS_PACKAGED,
					      label };
}

static bool is_at(const struct secret_search *search, const struct telltale *telltale,
		  const uint8_t *data, size_t len, size_t at)
{
	size_t end = at + telltale->len;
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA256_CTX state;

	if (end > len || telltale_hint(data + end - TELLTALE_LEN_MIN) != telltale->tail ||
	    (telltale->is_word &&
	     ((at && isalnum(data[at - 1])) || (end < len && isalnum(data[end])))))
		return false;
	SHA256_Init(&state);
	SHA256_Update(&state, search->salt, sizeof(search->salt));
	SHA256_Update(&state, data + at, telltale->len);
	SHA256_Final(digest, &state);
	return memcmp(digest, telltale->digest, sizeof(telltale->digest)) == 0;
}

/* For what starts at from or later, and before to. The bytes around that are only looked at. */
static void search_range(const struct secret_search *search, const char *data, size_t len,
			 size_t from, size_t to, struct secret_find *find)
{
	if (find->weight == FOUND_SURELY)
		return;
	for (size_t at = from; at < to && at + TELLTALE_LEN_MIN <= len; at++) {
		const uint32_t *range = &search->first[telltale_hint(data + at)];

		for (uint32_t i = range[0]; i < range[1]; i++) {
			const struct telltale *telltale = &search->telltales[i];

			if ((telltale->is_word && find->weight != FOUND_NOTHING) ||
			    !is_at(search, telltale, (const uint8_t *)data, len, at))
				continue;
			note(find, !telltale->is_word, telltale->label);
			if (find->weight == FOUND_SURELY)
				return;
		}
	}
	if (key_formats_have_own_token(data, len))
		note(find, true, TELLTALE_OWN_TOKEN);
	else if (key_formats_have_private_key(data, len))
		note(find, false, TELLTALE_PRIVATE_KEY);
}

void secret_search_bytes(const struct secret_search *search, const char *data, size_t len,
			 struct secret_find *find)
{
	search_range(search, data, len, 0, len, find);
}

/* Each chunk is read with the byte before it, and with all that a secret in it could reach. */
int secret_search_file(const struct secret_search *search, int fd, struct secret_find *find)
{
	int64_t size = file_size(fd);
	size_t capacity = MIN((uint64_t)MAX(size, 1), 1 + CHUNK_SIZE + search->longest);
	autofree char *data = xrealloc(NULL, capacity);

	for (off_t at = 0; at < size && find->weight != FOUND_SURELY; at += CHUNK_SIZE) {
		/* No secret starts with a zero, and so none in a hole. */
		if ((at = lseek(fd, at, SEEK_DATA)) < 0)
			return errno == ENXIO ? 0 : -1;

		size_t before = at > 0, len = MIN((uint64_t)size - at + before, capacity);

		if (pread_full(fd, data, len, at - before) < 0)
			return -1;
		if (at == 0 && key_formats_is_der_key(data, len, size))
			note(find, false, TELLTALE_PRIVATE_KEY);
		search_range(search, data, len, before, before + CHUNK_SIZE, find);
	}
	return size < 0 ? -1 : 0;
}
