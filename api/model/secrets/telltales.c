#include "api/model/secrets/telltales.h"

#include <ctype.h>
#include <fnmatch.h>
#include <openssl/evp.h>

#include "lib/base/cleanup.h"
#include "lib/base/fields.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/proto/url.h"

/* From this length on, a value does not turn up by chance, not even within other text. */
#define DISTINCT_LEN 12
#define TOKEN_LEN_MIN 20
#define SETTING_DIGITS_MAX 5
#define CREDENTIAL_NAME "*@(pass|pwd|secret|token|key|credential|auth)*|?(*_)pin"
#define SETTING                                                                               \
	"true|false|null|none|auto|debug|trace|info|warn|warning|error|test|testing|local|"   \
	"prod|production|development|staging|default|enabled|disabled|main|master|root|user|" \
	"admin|postgres|http|https|json|utf-8|localhost|127.0.0.1|0.0.0.0"

void telltales_init(struct telltales *telltales)
{
	*telltales = (struct telltales){ .labels = json_pack("[ss]", "a private key",
							     "a key or a token of Sandboxer's") };
	random_bytes(telltales->salt, sizeof(telltales->salt));
}

void telltales_free(struct telltales *telltales)
{
	buffer_free(&telltales->all);
	json_decref(telltales->labels);
}

/* It gets the latest label. */
static void add_exactly(struct telltales *telltales, const char *text, size_t len)
{
	if (len < TELLTALE_LEN_MIN || telltales->all.len / sizeof(struct telltale) > TELLTALES_MAX)
		return;

	struct telltale telltale = { len, json_array_size(telltales->labels) - 1,
				     len < DISTINCT_LEN, telltale_hint(text),
				     .tail = telltale_hint(text + len - TELLTALE_LEN_MIN) };
	autobuffer struct buffer salted = { 0 };
	uint8_t digest[EVP_MAX_MD_SIZE];

	buffer_append(&salted, telltales->salt, sizeof(telltales->salt));
	buffer_append(&salted, text, len);
	if (!EVP_Digest(salted.data, salted.len, digest, NULL, EVP_sha256(), NULL))
		abort();
	memcpy(telltale.digest, digest, sizeof(telltale.digest));
	buffer_append(&telltales->all, &telltale, sizeof(telltale));
}

/* As in a JSON string, and as in a URL. */
static void add_escaped(struct telltales *telltales, const char *text, size_t len)
{
	autojson json_t *string = json_stringn(text, len);
	autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
	autobuffer struct buffer url = { 0 };

	if (quoted && strlen(quoted) - 2 != len)
		add_exactly(telltales, quoted + 1, strlen(quoted) - 2);
	if (!quoted || memchr(text, '\n', len))
		return;
	url_escape(&url, text, len);
	if (url.len != len)
		add_exactly(telltales, url.data, url.len);
}

/* What comes before it, such as a user's name, decides which of its bytes form groups of three. */
static void add_in_base64(struct telltales *telltales, const char *text, size_t len)
{
	for (size_t skipped = 0; skipped < 3 && len >= DISTINCT_LEN; skipped++) {
		autobuffer struct buffer encoded = { 0 };

		base64_encode(&encoded, text + skipped, (len - skipped) / 3 * 3);
		add_exactly(telltales, encoded.data, encoded.len);
	}
}

/* Words and paths seldom change between digits, small letters and capitals. */
static bool looks_random(const char *text, size_t len)
{
	size_t changes = 0;
	bool has_digit = false;

	for (size_t i = 0, last = 0; i < len; i++) {
		uint8_t c = text[i];
		size_t kind = isdigit(c) ? 1 : islower(c) ? 2 : isupper(c) ? 3 : 0;

		changes += kind && last && kind != last;
		has_digit |= kind == 1;
		last = kind;
	}
	return has_digit && changes >= len / 5;
}

/* Such as a key's lines, or the token in a file of settings. A program may lay those out anew. */
static void add_tokens(struct telltales *telltales, const char *text, size_t len)
{
	for (size_t start = 0, end = 0; end <= len; end++) {
		if (end < len &&
		    (isalnum((uint8_t)text[end]) || (text[end] && strchr("+/_-.", text[end]))))
			continue;
		if (end - start >= TOKEN_LEN_MIN && end - start < len &&
		    looks_random(text + start, end - start))
			add_exactly(telltales, text + start, end - start);
		start = end + 1;
	}
}

static bool is_any_of(const char *patterns, const char *text)
{
	autobuffer struct buffer any = { 0 };

	buffer_printf(&any, "@(%s)", patterns);
	return fnmatch(any.data, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Of "scheme://user:password@host". It is empty if there is none. */
static struct buffer password_in_url(const char *text, size_t len)
{
	const char *start = memmem(text, len, "://", 3), *end = text + len;
	struct buffer password = { 0 };

	if (!start)
		return password;
	start += 3;

	const char *sign = memchr(start, '@', end - start);
	const char *colon = sign ? memchr(start, ':', sign - start) : NULL;

	if (colon && !memchr(start, '/', sign - start) && !memchr(start, '\n', sign - start))
		buffer_append(&password, colon + 1, sign - colon - 1);
	return password;
}

static bool is_padding(uint8_t c)
{
	return !c || isspace(c);
}

void telltales_add(struct telltales *telltales, const char *label, const char *secret, size_t len)
{
	for (; len && is_padding(*secret); len--)
		secret++;
	while (len && is_padding(secret[len - 1]))
		len--;
	if (len < TELLTALE_LEN_MIN)
		return;

	autobuffer struct buffer password = password_in_url(secret, len);

	json_array_append_new(telltales->labels, json_from_text(label));
	add_exactly(telltales, secret, len);
	add_escaped(telltales, secret, len);
	add_in_base64(telltales, secret, len);
	add_tokens(telltales, secret, len);
	if (password.len && !is_any_of(SETTING, password.data))
		add_exactly(telltales, password.data, password.len);
}

bool telltales_suit_secret(const char *name, const char *value)
{
	size_t len = strlen(value);
	bool is_path = *value == '/' && strchr(value + 1, '/') && !looks_random(value, len);
	bool is_number = len <= SETTING_DIGITS_MAX && strspn(value, "0123456789.") == len;

	return !is_path && !(len < DISTINCT_LEN && is_any_of(SETTING, value)) &&
	       (!is_number || is_any_of(CREDENTIAL_NAME, name));
}

bool telltales_suit_variable(const char *name, const char *value)
{
	size_t len = strlen(value);
	autobuffer struct buffer password = password_in_url(value, len);
	bool is_address = strstr(value, "://") && !looks_random(value, len);
	bool is_code = len >= DISTINCT_LEN && !is_address && !strchr(value, ' ') &&
		       (strpbrk(value, "0123456789") || len >= TOKEN_LEN_MIN);

	return telltales_suit_secret(name, value) &&
	       (password.len || is_code || is_any_of(CREDENTIAL_NAME, name));
}
