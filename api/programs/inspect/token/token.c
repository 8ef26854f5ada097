#include "api/programs/inspect/token/token.h"

#include <ctype.h>

#include "lib/base/text.h"

#define DEPTH_MAX 64

bool base64url_decode(struct buffer *out, const char *text, size_t len)
{
	autobuffer struct buffer standard = { 0 }, again = { 0 };

	for (size_t i = 0; i < len; i++) {
		if (!isalnum((uint8_t)text[i]) && text[i] != '-' && text[i] != '_')
			return false;
		buffer_append(&standard, text[i] == '-' ? "+" : text[i] == '_' ? "/" : text + i, 1);
	}
	buffer_append(&standard, "===", -len % 4);
	if (!base64_decode(out, buffer_text(&standard), standard.len))
		return false;
	base64_encode(&again, buffer_text(out), out->len);
	return text_equal(buffer_text(&again), buffer_text(&standard));
}

static bool is_within_depth(json_t *value, unsigned left)
{
	const char *key;
	json_t *part;
	size_t i;

	if (!left)
		return false;
	json_array_foreach(value, i, part)
		if (!is_within_depth(part, left - 1))
			return false;
	json_object_foreach(value, key, part)
		if (!is_within_depth(part, left - 1))
			return false;
	return true;
}

/* A name that comes twice is refused, since readers disagree on which of the two counts. */
static json_t *read_object(const struct buffer *bytes)
{
	const char *text = buffer_text(bytes);
	autojson json_t *value =
		json_loadb(text, bytes->len, JSON_REJECT_DUPLICATES, NULL)
			?: json_loadb(text, bytes->len,
				      JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);

	return json_is_object(value) && is_within_depth(value, DEPTH_MAX) ? json_incref(value)
									  : NULL;
}

const char *token_parse(const char *text, struct token *token)
{
	autobuffer struct buffer header = { 0 }, payload = { 0 };
	const char *end = text + strlen(text), *dots[2];
	unsigned dot_count = 0;

	while (isspace((uint8_t)*text))
		text++;
	if (strncasecmp(text, "Bearer ", strlen("Bearer ")) == 0)
		text += strlen("Bearer ");
	while (end > text && isspace((uint8_t)end[-1]))
		end--;
	for (const char *at = text; at < end; at++)
		if (*at == '.' && dot_count++ < ARRAY_SIZE(dots))
			dots[dot_count - 1] = at;
	if (dot_count == 4)
		return "with five parts, this is an encrypted token (JWE), which only its "
		       "recipient can read";
	if (dot_count != 2)
		return "a JWT has three parts with dots between them";
	if (!base64url_decode(&header, text, dots[0] - text) ||
	    !base64url_decode(&payload, dots[0] + 1, dots[1] - dots[0] - 1) ||
	    !base64url_decode(&token->signature, dots[1] + 1, end - dots[1] - 1))
		return "a part of it is not base64url without padding";
	buffer_append(&token->signed_bytes, text, dots[1] - text);
	token->header = read_object(&header);
	token->claims = read_object(&payload);
	if (!token->header)
		return "its header is no JSON object with each name once";
	return *text_field(token->header, "alg") ? NULL : "its header has no \"alg\"";
}

void token_free(struct token *token)
{
	buffer_free(&token->signed_bytes);
	buffer_free(&token->signature);
	json_decref(token->header);
	json_decref(token->claims);
}
