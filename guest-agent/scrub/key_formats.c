#include "guest-agent/scrub/key_formats.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/macros.h"

/* Headers may come between a key's first line and its body. */
#define BODY_WITHIN 400
#define BODY_LINE_MIN 40
#define OWN_PREFIX "sbx_"
#define OWN_DIGITS_MIN 32

enum der_tag {
	DER_INTEGER = 0x02,
	DER_OCTETS = 0x04,
	DER_IDENTIFIER = 0x06,
	DER_SEQUENCE = 0x30,
};

static bool starts_with(const char *at, const char *end, const char *text)
{
	return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

static bool follows_marker(const char *at, size_t len, const char *marker,
			   bool (*is_secret)(const char *at, const char *end))
{
	for (const char *end = at + len; (at = memmem(at, end - at, marker, strlen(marker)));)
		if (is_secret(at += strlen(marker), end))
			return true;
	return false;
}

/* Programs that read keys have their first lines too, but no line of base64 after them. */
static bool is_body(const char *at, const char *end)
{
	size_t run = 0;
	bool has_digit = false;

	for (end = at + MIN(end - at, BODY_WITHIN); at < end && *at; at++) {
		bool is_base64 = isalnum((uint8_t)*at) || *at == '+' || *at == '/';

		if (starts_with(at, end, "-----"))
			break;
		run = is_base64 ? run + 1 : 0;
		has_digit = is_base64 && (has_digit || isdigit((uint8_t)*at));
		if (run >= BODY_LINE_MIN && has_digit)
			return true;
	}
	return false;
}

/* The last line of a key has the same words, and what follows that is no part of it. */
static bool is_armoured_key(const char *at, const char *end)
{
	static const char *const endings[] = { "PRIVATE KEY-----", "PRIVATE KEY BLOCK-----",
					       "PRIVATE KEY ----" };

	for (const char *last = at + MIN(end - at, 32); at < last && *at != '-'; at++)
		for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
			if (starts_with(at, end, endings[i]))
				return is_body(at + strlen(endings[i]), end);
	return false;
}

bool key_formats_have_private_key(const char *data, size_t len)
{
	return follows_marker(data, len, "BEGIN ", is_armoured_key) ||
	       follows_marker(data, len, "Private-Lines: ", is_body) ||
	       follows_marker(data, len, "AGE-SECRET-KEY-1", is_body);
}

/* Each is a sequence that starts with a version; the field after that tells them apart. */
bool key_formats_is_der_key(const char *data, size_t len, uint64_t file_size)
{
	const uint8_t *bytes = (const uint8_t *)data;

	if (len < 32 || bytes[0] != DER_SEQUENCE || bytes[1] > 0x82)
		return false;

	size_t extra = bytes[1] & 0x80 ? bytes[1] & 0x7f : 0;
	size_t content = extra == 2 ? bytes[2] << 8 | bytes[3] : bytes[1 + extra];
	const uint8_t *version = bytes + 2 + extra, *next = version + 3;

	if (2 + extra + content != file_size || version[0] != DER_INTEGER || version[1] != 1)
		return false;
	if (version[2] == 1)
		return next[0] == DER_OCTETS;
	return version[2] == 0 &&
	       (next[0] == DER_INTEGER || (next[0] == DER_SEQUENCE && next[2] == DER_IDENTIFIER));
}

/* A sandbox's own token is left alone: it works only inside its account's sandboxes. */
static bool is_own_token(const char *at, const char *end)
{
	static const char *const kinds[] = { "port_", "share_", "recover_" };
	size_t digits = 0;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (starts_with(at, end, kinds[i]))
			at += strlen(kinds[i]);
	while (digits < OWN_DIGITS_MIN && at + digits < end && isxdigit((uint8_t)at[digits]))
		digits++;
	return digits == OWN_DIGITS_MIN;
}

bool key_formats_have_own_token(const char *data, size_t len)
{
	return follows_marker(data, len, OWN_PREFIX, is_own_token);
}
