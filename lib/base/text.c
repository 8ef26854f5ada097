#include "lib/base/text.h"

#include <ctype.h>

static const char base64_digits[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *text_lowered(char *text)
{
	for (char *letter = text; *letter; letter++)
		if (*letter >= 'A' && *letter <= 'Z')
			*letter += 'a' - 'A';
	return text;
}

char *text_trimmed(char *text)
{
	static const char spaces[] = " \t\r\n";
	char *start = text + strspn(text, spaces), *end = start + strlen(start);

	while (end > start && strchr(spaces, end[-1]))
		end--;
	*end = '\0';
	return start;
}

bool text_is_name(const char *text, size_t max_len, const char *extra)
{
	size_t len = 0;

	for (; text[len]; len++)
		if (!isalnum((unsigned char)text[len]) && !strchr(extra, text[len]))
			return false;
	return len > 0 && len <= max_len;
}

bool text_to_number(const char *text, uint64_t max, uint64_t *value)
{
	uint64_t number = 0;

	if (!*text)
		return false;
	for (; *text; text++)
		if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(number, 10, &number) ||
		    __builtin_add_overflow(number, *text - '0', &number) || number > max)
			return false;
	*value = number;
	return true;
}

static size_t announced_length(uint8_t lead)
{
	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;
	return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/* The length of the character at bytes, or 0 if it is not valid (RFC 3629, section 4). */
static size_t character_length(const uint8_t *bytes, size_t available)
{
	size_t len = announced_length(bytes[0]);
	uint8_t low = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
	uint8_t high = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;

	if (len > available)
		return 0;
	for (size_t i = 1; i < len; i++, low = 0x80, high = 0xbf)
		if (bytes[i] < low || bytes[i] > high)
			return 0;
	return len;
}

void text_append_utf8(struct buffer *out, const void *data, size_t len)
{
	const uint8_t *bytes = data;
	size_t copied = 0;

	for (size_t at = 0; at < len;) {
		size_t step = character_length(bytes + at, len - at);

		if (step) {
			at += step;
			continue;
		}
		buffer_append(out, bytes + copied, at - copied);
		buffer_append(out, "\xef\xbf\xbd", 3);
		copied = ++at;
	}
	if (len)
		buffer_append(out, bytes + copied, len - copied);
}

size_t text_whole_characters(const void *data, size_t len)
{
	const uint8_t *bytes = data;

	for (size_t back = 1; back <= 3 && back <= len; back++)
		if ((bytes[len - back] & 0xc0) != 0x80)
			return announced_length(bytes[len - back]) > back ? len - back : len;
	return len;
}

void base64_encode(struct buffer *out, const void *data, size_t len)
{
	const uint8_t *bytes = data;
	size_t size = (len + 2) / 3 * 4;
	char *text = buffer_reserve(out, size);

	for (size_t at = 0; at < len; at += 3, text += 4) {
		size_t left = len - at;
		uint32_t group = bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) |
				 (left > 2 ? bytes[at + 2] : 0);

		text[0] = base64_digits[group >> 18];
		text[1] = base64_digits[group >> 12 & 63];
		text[2] = left > 1 ? base64_digits[group >> 6 & 63] : '=';
		text[3] = left > 2 ? base64_digits[group & 63] : '=';
	}
	buffer_commit(out, size);
}

bool base64_decode(struct buffer *out, const char *text, size_t len)
{
	int8_t values[256];
	uint32_t bits = 0, bit_count = 0;
	size_t size = 0;

	if (len % 4)
		return false;
	memset(values, -1, sizeof(values));
	for (int i = 0; i < 64; i++)
		values[(uint8_t)base64_digits[i]] = i;
	for (int padding = 0; padding < 2 && len && text[len - 1] == '='; padding++)
		len--;

	char *bytes = buffer_reserve(out, len);

	for (size_t at = 0; at < len; at++) {
		if (values[(uint8_t)text[at]] < 0) {
			buffer_commit(out, 0);
			return false;
		}
		bits = bits << 6 | values[(uint8_t)text[at]];
		bit_count += 6;
		if (bit_count >= 8) {
			bit_count -= 8;
			bytes[size++] = bits >> bit_count;
		}
	}
	buffer_commit(out, size);
	return true;
}
