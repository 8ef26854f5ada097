/* DMARC's and DKIM's records, which are both lists of TAG=VALUE. */
#include <openssl/x509.h>

#include "api/programs/inspect/mail/mail_records.h"
#include "api/programs/inspect/token/keys.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define RSA_BITS_MIN 1024
#define BAD_LIST "the record is no list of TAG=VALUE with each tag once"

json_t *tags_read(const char *record)
{
	autofree char *copy = xstrdup(record);
	autojson json_t *tags = json_object();

	for (char *rest = copy, *value; (value = strsep(&rest, ";"));) {
		const char *tag = text_trimmed(strsep(&value, "="));

		if (!*tag && !value)
			continue;
		if (!value || !text_is_name(tag, SIZE_MAX, "_") || json_object_get(tags, tag))
			return NULL;
		json_object_set_new(tags, tag, json_from_text(text_trimmed(value)));
	}
	return json_incref(tags);
}

/* It adds them to the report, which keeps them. */
static json_t *read_tags(json_t *report, const char *record)
{
	json_t *tags = tags_read(record);

	report_add(report, "tags", tags);
	return tags;
}

/* Gives it as choices spell it, which end with NULL; or NULL. */
static const char *choice_in(const json_t *tags, const char *tag, const char *fallback,
			     const char *const choices[])
{
	const char *given = json_string_value(json_object_get(tags, tag)) ?: fallback;

	while (*choices && strcasecmp(*choices, given) != 0)
		choices++;
	return *choices;
}

int dmarc_judge(json_t *report, const char *record, enum dmarc_subject subject)
{
	static const char *const policies[] = { "none", "quarantine", "reject", NULL };
	static const char *const alignments[] = { "r", "s", NULL };
	json_t *tags = read_tags(report, record);
	/* RFC 7489, section 6.6.3: a record that asks for reports can do without a policy. */
	const char *own =
		choice_in(tags, "p", strchr(text_field(tags, "rua"), ':') ? "none" : "", policies);
	const char *for_subdomains = choice_in(tags, "sp", own ?: "", policies);
	const char *for_absent = choice_in(tags, "np", for_subdomains ?: "", policies);
	const char *policy = subject == DMARC_OWN	  ? own
			     : subject == DMARC_SUBDOMAIN ? for_subdomains
							  : for_absent;
	uint64_t percent;

	if (!tags)
		return report_conclude(report, NEGATIVE, BAD_LIST);
	if (!own || !for_subdomains || !for_absent)
		return report_conclude(report, NEGATIVE,
				       "\"%s\" must be none, quarantine or reject",
				       !own		 ? "p"
				       : !for_subdomains ? "sp"
							 : "np");
	if (!choice_in(tags, "adkim", "r", alignments) || !choice_in(tags, "aspf", "r", alignments))
		return report_conclude(report, NEGATIVE, "\"adkim\" and \"aspf\" must be r or s");
	if (!text_to_number(json_string_value(json_object_get(tags, "pct")) ?: "100", 100,
			    &percent))
		return report_conclude(report, NEGATIVE, "\"pct\" must be a number from 0 to 100");
	report_add(report, "policy", json_string(policy));
	report_add(report, "subdomainPolicy", json_string(for_subdomains));
	report_add(report, "percent", json_integer(percent));
	return report_conclude(report, POSITIVE, "%s, and its policy is %s%s",
			       subject == DMARC_OWN ? "there is one DMARC record"
						    : "it inherits a DMARC record",
			       policy,
			       text_equal(policy, "none") ? ", which only asks for reports"
			       : strcasecmp(text_field(tags, "t"), "y") == 0
				       ? ", which \"t=y\" lowers by one level"
				       : "");
}

static EVP_PKEY *read_dkim_key(const char *type, const char *text)
{
	autobuffer struct buffer encoded = { 0 }, bytes = { 0 };

	for (; *text; text++)
		buffer_append(&encoded, text, !strchr(" \t\r\n", *text));
	if (!base64_decode(&bytes, buffer_text(&encoded), encoded.len))
		return NULL;

	const uint8_t *wrapped = (const uint8_t *)buffer_text(&bytes), *bare = wrapped;

	if (text_equal(type, "ed25519"))
		return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, bare, bytes.len);
	/* The RFC's text asks for the second form, and its example and most signers use the first.
	 */
	return d2i_PUBKEY(NULL, &wrapped, bytes.len)
		       ?: d2i_PublicKey(EVP_PKEY_RSA, NULL, &bare, bytes.len);
}

int dkim_judge(json_t *report, const char *record)
{
	json_t *tags = read_tags(report, record);
	const char *type =
		choice_in(tags, "k", "rsa", (const char *const[]){ "rsa", "ed25519", NULL });

	if (!tags)
		return report_conclude(report, NEGATIVE, BAD_LIST);
	if (!choice_in(tags, "v", "DKIM1", (const char *const[]){ "DKIM1", NULL }) ||
	    !json_object_get(tags, "p"))
		return report_conclude(report, NEGATIVE,
				       "the record is not one of DKIM1, with a key in \"p\"");
	if (!*text_field(tags, "p"))
		return report_conclude(report, NEGATIVE,
				       "the key has been revoked: \"p\" is empty");
	if (!type)
		return report_conclude(report, NEGATIVE, "\"k\" must be rsa or ed25519");

	EVP_PKEY *key = read_dkim_key(type, text_field(tags, "p"));
	bool fits = key && strcasecmp(key_type(key), type) == 0, is_rsa = text_equal(type, "rsa");
	int bits = fits && is_rsa ? EVP_PKEY_get_bits(key) : 256;

	EVP_PKEY_free(key);
	if (!fits)
		return report_conclude(report, NEGATIVE, "\"p\" holds no %s key", type);
	report_add(report, "keyType", json_string(type));
	report_add(report, "keyBits", json_integer(bits));
	if (is_rsa && bits < RSA_BITS_MIN)
		return report_conclude(report, NEGATIVE,
				       "the key has %d bits, and receivers ignore one below %d",
				       bits, RSA_BITS_MIN);
	return report_conclude(report, POSITIVE, "an %s key of %d bits is published", type, bits);
}
