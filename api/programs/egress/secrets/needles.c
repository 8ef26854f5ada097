#include "api/programs/egress/secrets/needles.h"

#include <ctype.h>
#include <openssl/crypto.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

/*
 * Every form ends in a window of the same length, so a look at 8 bytes in each stride meets one of
 * the window's 8-byte grams. Nothing is compared until a whole gram is right, and the window leaves
 * out the start of a key, which is often known.
 */
#define GRAM_LEN 8
#define STRIDE_MAX 64
#define FILTER_BITS 15
/*
 * A tenant's own secrets could make a search take for ever, so its work is bounded: in bytes that
 * are compared for each that is searched, beyond a start. A guest can see that fail. So a place
 * counts only once this much of a form's end is right, or this many grams are the same.
 */
#define WORK_PER_BYTE 16
#define WORK_FREE (256 * KIB)
#define TAIL_LEN 32
#define TWINS_FREE 16

#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

#define TOKEN_MARKS "-_.+/=~%\\"

/* In base64, the letter before a form and the one after it may each have a few of its bits. */
struct edge {
	uint8_t mask, bits;
};

struct form {
	char *text, *stand_in;
	size_t len, stand_in_len;
	struct edge before, after;
};

struct gram {
	uint64_t hash; /* which is one-to-one */
	uint32_t form, offset;
};

struct needles {
	unsigned references, count;
	struct form *forms;
	size_t shortest, longest;
	/* What a form may be made of, by classes so wide that they tell nothing of it. */
	bool has_marks, has_anything;

	struct gram *grams; /* in order, once there has been a search */
	size_t stride;
	uint64_t key;
	uint8_t filter[BIT(FILTER_BITS) / 8];
};

struct match {
	size_t start;
	const struct form *form;
};

struct needles *needles_new(void)
{
	struct needles *needles = xcalloc(1, sizeof(*needles));

	needles->shortest = SIZE_MAX;
	return needles_keep(needles);
}

struct needles *needles_keep(struct needles *needles)
{
	needles->references++;
	return needles;
}

void needles_release(struct needles *needles)
{
	if (!needles || --needles->references)
		return;
	for (unsigned i = 0; i < needles->count; i++) {
		free(needles->forms[i].text);
		free(needles->forms[i].stand_in);
	}
	free(needles->forms);
	free(needles->grams);
	free(needles);
}

static bool is_in_tokens(uint8_t byte)
{
	return isalnum(byte) || (byte && strchr(TOKEN_MARKS, byte));
}

static bool is_mark(uint8_t byte)
{
	return byte > ' ' && byte < 0x7f;
}

/* Gives the form if it is new. */
static struct form *add_form(struct needles *needles, const char *text, const char *stand_in)
{
	size_t len = strlen(text);

	for (unsigned i = 0; i < needles->count; i++)
		if (text_equal(needles->forms[i].text, text))
			return NULL;
	if (len < NEEDLE_LEN_MIN)
		return NULL;
	needles->forms = xrealloc(needles->forms, (needles->count + 1) * sizeof(struct form));
	needles->forms[needles->count++] = (struct form){ xstrdup(text), xstrdup(stand_in), len,
							  .stand_in_len = strlen(stand_in) };
	needles->shortest = MIN(needles->shortest, len);
	needles->longest = MAX(needles->longest, len);
	for (; *text; text++) {
		needles->has_marks |= !is_in_tokens(*text);
		needles->has_anything |= !is_mark(*text);
	}
	return &needles->forms[needles->count - 1];
}

/* How the usual libraries write the marks that they escape, in JSON and in URLs. */
static const struct escaping {
	const char *after_backslash, *as_code, *prefix;
	bool is_upper;
} escapings[] = {
	{ "\"\\", "", "", false },
	{ "\"\\/", "", "", false },
	{ "\"\\", "<>&", "\\u00", false },
	{ "\"\\", "<>&='", "\\u00", false },
	{ "\\", "<>&+'\"`", "\\u00", true },
	{ "", " !\"#$%&'()*+,/:;<=>?@[\\]^`{|}", "%", true },
	{ "", " !\"#$%&'()*+,/:;<=>?@[\\]^`{|}", "%", false },
	{ "", " !\"#$%&'()*+,:;<=>?@[\\]^`{|}", "%", true },
};

static void add_escaped(struct needles *needles, const char *value, const char *placeholder,
			const struct escaping *how)
{
	autobuffer struct buffer text = { 0 };

	for (; *value; value++) {
		if (strchr(how->as_code, *value)) {
			buffer_printf(&text, how->is_upper ? "%s%02X" : "%s%02x", how->prefix,
				      *value);
			continue;
		}
		buffer_append(&text, "\\", !!strchr(how->after_backslash, *value));
		buffer_append(&text, value, 1);
	}
	add_form(needles, buffer_text(&text), placeholder);
}

static uint8_t sextet_of(char letter)
{
	return strchrnul(BASE64, letter) - BASE64;
}

/* After so many other bytes: the letters that it alone decides, and its bits in the two beside
 * them. */
static char *in_base64(const char *text, size_t offset, struct edge *before, struct edge *after)
{
	autobuffer struct buffer padded = { 0 }, letters = { 0 };
	size_t first_bit = 8 * offset, end_bit = first_bit + 8 * strlen(text);
	size_t first = (first_bit + 5) / 6, end = end_bit / 6;

	buffer_append(&padded, "\0\0", offset);
	buffer_append(&padded, text, strlen(text) + 1);
	base64_encode(&letters, padded.data, padded.len);
	*before = (struct edge){ BIT(6 * first - first_bit) - 1,
				 sextet_of(letters.data[first_bit / 6]) };
	*after = (struct edge){ 0x3f & ~(0x3f >> end_bit % 6), sextet_of(letters.data[end]) };
	return xstrndup(letters.data + first, end - MIN(first, end));
}

static void add_in_base64(struct needles *needles, const char *value, const char *placeholder,
			  size_t offset)
{
	struct edge before, after, own_before, own_after;
	autofree char *text = in_base64(value, offset, &before, &after);
	autofree char *stand_in = in_base64(placeholder, offset, &own_before, &own_after);
	struct form *form = add_form(needles, text, stand_in);

	if (form) {
		form->before = (struct edge){ before.mask, own_before.bits };
		form->after = (struct edge){ after.mask, own_after.bits };
	}
}

void needles_add_secret(struct needles *needles, const char *value, const char *placeholder)
{
	add_form(needles, value, placeholder);
	for (size_t offset = 0; offset < 3; offset++)
		add_in_base64(needles, value, placeholder, offset);
	for (size_t i = 0; i < ARRAY_SIZE(escapings); i++)
		add_escaped(needles, value, placeholder, &escapings[i]);
}

bool needles_keep_length(const struct needles *needles)
{
	for (unsigned i = 0; i < needles->count; i++)
		if (needles->forms[i].len != needles->forms[i].stand_in_len)
			return false;
	return true;
}

static uint64_t hash_at(const struct needles *needles, const char *bytes)
{
	uint64_t gram;

	memcpy(&gram, bytes, GRAM_LEN);
	return gram * needles->key;
}

static int by_hash(const void *first, const void *second)
{
	const struct gram *a = first, *b = second;

	return a->hash < b->hash ? -1 : a->hash > b->hash;
}

static void prepare(struct needles *needles)
{
	size_t window = MAX(needles->shortest / 3 * 2, GRAM_LEN);

	needles->stride = MIN(window - GRAM_LEN + 1, STRIDE_MAX);
	needles->grams = xcalloc(needles->count * needles->stride, sizeof(struct gram));
	random_bytes(&needles->key, sizeof(needles->key));
	needles->key |= 1;
	for (size_t i = 0; i < needles->count * needles->stride; i++) {
		const struct form *form = &needles->forms[i / needles->stride];
		size_t offset = form->len - GRAM_LEN - i % needles->stride;
		uint64_t hash = hash_at(needles, form->text + offset),
			 bit = hash >> (64 - FILTER_BITS);

		needles->grams[i] = (struct gram){ hash, i / needles->stride, offset };
		needles->filter[bit / 8] |= BIT(bit % 8);
	}
	qsort(needles->grams, needles->count * needles->stride, sizeof(struct gram), by_hash);
}

static size_t first_with(const struct needles *needles, uint64_t hash)
{
	size_t low = 0, high = needles->count * needles->stride;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (needles->grams[middle].hash < hash)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_match(const struct match *match, const char *text, size_t *work)
{
	const struct form *form = match->form;
	size_t head = form->len - MIN(form->len, TAIL_LEN);

	if (CRYPTO_memcmp(text + match->start + head, form->text + head, form->len - head) != 0)
		return false;
	*work += form->len;
	return CRYPTO_memcmp(text + match->start, form->text, head) == 0;
}

/* Adds them in no order. False if that is too much work. */
static bool find(const struct needles *needles, const char *text, size_t len,
		 struct buffer *matches)
{
	const struct gram *end = needles->grams + needles->count * needles->stride;
	size_t work = 0, work_max = len * WORK_PER_BYTE + WORK_FREE;

	for (size_t at = 0; at + GRAM_LEN <= len; at += needles->stride) {
		uint64_t hash = hash_at(needles, text + at), bit = hash >> (64 - FILTER_BITS);

		if (!(needles->filter[bit / 8] & BIT(bit % 8)))
			continue;

		const struct gram *first = needles->grams + first_with(needles, hash);

		for (const struct gram *gram = first; gram < end && gram->hash == hash; gram++) {
			struct match match = { at - gram->offset, &needles->forms[gram->form] };

			if (gram->offset <= at && match.form->len <= len - match.start &&
			    is_match(&match, text, &work))
				buffer_append(matches, &match, sizeof(match));
			work += gram - first < TWINS_FREE ? 0 : TAIL_LEN;
			if (work > work_max)
				return false;
		}
	}
	return true;
}

/* The longer first, of two that start together. */
static int by_start(const void *first, const void *second)
{
	const struct match *a = first, *b = second;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return a->form->len > b->form->len ? -1 : a->form->len < b->form->len;
}

/* Whatever could be the start of any secret, with its edges. A line that has ended is never held.
 */
static size_t len_to_hold(const struct needles *needles, const char *text, size_t len)
{
	size_t held = 0;

	for (; held < MIN(len, needles->longest + 1); held++) {
		uint8_t byte = text[len - held - 1];

		if (!(needles->has_anything ? byte >= ' '
		      : needles->has_marks  ? is_mark(byte)
					    : is_in_tokens(byte)))
			break;
	}
	return held;
}

static void put_stand_in(struct buffer *out, const struct form *form, bool keeps_length)
{
	size_t len = keeps_length ? MIN(form->len, form->stand_in_len) : form->stand_in_len;

	buffer_append(out, form->stand_in, len);
	for (; keeps_length && len < form->len; len++)
		buffer_append(out, "*", 1);
}

static void mend_edge(char *letter, struct edge edge)
{
	uint8_t sextet = sextet_of(*letter);

	if (sextet < strlen(BASE64))
		*letter = BASE64[(sextet & ~edge.mask) | (edge.bits & edge.mask)];
}

/* Gives how much of text is used, which is more than cut if a match goes past that. */
static size_t put_replaced(const struct redaction *redaction, char *text, size_t cut,
			   struct buffer *matches, struct buffer *out)
{
	struct match *all = (struct match *)matches->data;
	size_t count = matches->len / sizeof(*all), used = 0;

	qsort(all, count, sizeof(*all), by_start);
	for (const struct match *match = all; match < all + count && match->start <= cut; match++) {
		if (match->start < used)
			continue;
		if (match->start)
			mend_edge(&text[match->start - 1], match->form->before);
		mend_edge(&text[match->start + match->form->len], match->form->after);
		buffer_append(out, text + used, match->start - used);
		put_stand_in(out, match->form, redaction->keeps_length);
		used = match->start + match->form->len;
	}
	buffer_append(out, text + used, cut - MIN(used, cut));
	return MAX(used, cut);
}

static void shorten(struct buffer *buffer, size_t len)
{
	buffer->len = len;
	buffer->data[len] = '\0';
}

/* It searches in out, so that what has no secret is copied only once. */
bool redaction_feed(struct redaction *redaction, const char *data, size_t len, bool is_last,
		    struct buffer *out)
{
	struct needles *needles = redaction->needles;
	autobuffer struct buffer matches = { 0 }, copy = { 0 };
	size_t start = out->len;

	buffer_append(out, redaction->held.data, redaction->held.len);
	buffer_consume(&redaction->held, redaction->held.len);
	buffer_append(out, data, len);
	if (!needles || !needles->count || out->len == start)
		return true;
	if (!needles->grams)
		prepare(needles);

	const char *text = out->data + start;
	size_t total = out->len - start;
	size_t cut = total - (is_last ? 0 : len_to_hold(needles, text, total));

	if (!find(needles, text, total, &matches)) {
		shorten(out, start);
		return false;
	}
	if (!matches.len) {
		buffer_append(&redaction->held, text + cut, total - cut);
		shorten(out, start + cut);
		return true;
	}
	buffer_append(&copy, text, total);
	shorten(out, start);

	size_t used = put_replaced(redaction, copy.data, cut, &matches, out);

	buffer_append(&redaction->held, copy.data + used, total - used);
	return true;
}

bool needles_redact_text(struct needles *needles, char **text)
{
	struct redaction redaction = { .needles = needles };
	autobuffer struct buffer out = { 0 };
	size_t len = strlen(*text);

	if (!needles || len < needles->shortest)
		return true;

	bool is_done = redaction_feed(&redaction, *text, len, true, &out);

	free(*text);
	*text = xstrdup(buffer_text(&out));
	buffer_free(&redaction.held);
	return is_done;
}
