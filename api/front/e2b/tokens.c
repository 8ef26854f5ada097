#include "api/front/e2b/tokens.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "api/base/fiber.h"
#include "api/core/callers.h"
#include "api/core/notes.h"
#include "api/model/rate_limit.h"
#include "api/model/seal.h"

/* The proxy keeps whatever starts like a key from guests. */
#define PREFIX KEY_PREFIX "e2b_"
#define MAC_DIGITS 32
/* Anybody can ask for a search among all sandboxes. */
#define VAIN_SEARCHES_PER_MINUTE 120

json_t *token_make(const char *kind, const char *subject, const char *key_id)
{
	autofree char *signed_text = xasprintf("e2b token\n%s\n%s\n%s", kind, subject, key_id);
	char mac[MAC_DIGITS + 1];

	seal_fingerprint(signed_text, mac, MAC_DIGITS);
	return json_sprintf(PREFIX "%s%s%s", subject, key_id, mac);
}

/* Takes expected over. */
static bool is_same(const char *shown, json_t *expected)
{
	autojson json_t *owned = expected;

	return owned && strlen(shown) == json_string_length(owned) &&
	       CRYPTO_memcmp(shown, json_string_value(owned), strlen(shown)) == 0;
}

static bool admit_key(struct request *request, const char *key_id)
{
	return caller_from_key_id(request->core, key_id, &request->caller, &(struct error){ 0 }) >
	       0;
}

bool token_admit(struct request *request, const char *kind, const char *token,
		 char subject[MACHINE_ID_SIZE])
{
	const char *rest = text_after(token, PREFIX) ?: "";
	char key_id[MACHINE_ID_SIZE];

	if (strlen(rest) != 2 * MACHINE_ID_DIGITS + MAC_DIGITS)
		return false;
	snprintf(subject, MACHINE_ID_SIZE, "%.*s", MACHINE_ID_DIGITS, rest);
	snprintf(key_id, sizeof(key_id), "%.*s", MACHINE_ID_DIGITS, rest + MACHINE_ID_DIGITS);
	return is_same(token, token_make(kind, subject, key_id)) && admit_key(request, key_id);
}

json_t *token_for_traffic(const char *sandbox, const char *key_id)
{
	autofree char *signed_text = xasprintf("e2b traffic\n%s\n%s", sandbox, key_id);
	char mac[KEY_DIGITS - MACHINE_ID_DIGITS + 1];

	seal_fingerprint(signed_text, mac, sizeof(mac) - 1);
	return json_sprintf(PORT_TOKEN_PREFIX "%s%s", key_id, mac);
}

bool token_opens_ports(struct core *core, const char *sandbox, const char *token,
		       struct caller *holder)
{
	autofree char *key_id =
		xstrndup(text_after(token, PORT_TOKEN_PREFIX) ?: "", MACHINE_ID_DIGITS);

	return is_same(token, token_for_traffic(sandbox, key_id)) &&
	       caller_from_key_id(core, key_id, holder, &(struct error){ 0 }) > 0;
}

bool token_admit_traffic(struct request *request)
{
	return token_opens_ports(request->core, request->sandbox,
				 text_field(request->headers, "e2b-traffic-access-token"),
				 &request->caller);
}

static json_t *signature_of(const json_t *query, const char *operation, const char *sandbox,
			    const char *key_id)
{
	autojson json_t *token = token_make("sandbox", sandbox, key_id);
	const char *end = given_text(query, "signature_expiration");
	autofree char *text = xasprintf("%s:%s:%s:%s%s%s", text_field(query, "path"), operation,
					text_field(query, "username"),
					json_string_value(token) ?: "", end ? ":" : "", end ?: "");
	autobuffer struct buffer encoded = { 0 };
	uint8_t hash[SHA256_DIGEST_LENGTH];

	base64_encode(&encoded, SHA256((const uint8_t *)text, strlen(text), hash), sizeof(hash));
	return json_sprintf("v1_%.*s", (int)strcspn(encoded.data, "="), encoded.data);
}

struct search {
	const json_t *query;
	const char *operation;
	json_t *notes;
	const char *sandbox, *key_id; /* once they are found */
};

static void search_notes(void *context)
{
	struct search *search = context;
	const char *sandbox;
	json_t *note;

	json_object_foreach(search->notes, sandbox, note) {
		for_each_text(key_id, given(note, "keys")) {
			if (!is_same(text_field(search->query, "signature"),
				     signature_of(search->query, search->operation, sandbox,
						  key_id)))
				continue;
			search->sandbox = sandbox;
			search->key_id = key_id;
			return;
		}
	}
}

/* With E2B_SANDBOX_URL set, a client's URL does not say which sandbox it is for. */
static json_t *candidates(struct request *request, struct rate_limit *searches)
{
	if (*request->sandbox)
		return json_pack("{so*}", request->sandbox,
				 notes_get(request->core, 0, NOTE_OF_SANDBOX, request->sandbox));
	if (!rate_limit_take(searches, VAIN_SEARCHES_PER_MINUTE))
		return notes_list(request->core, 0, NOTE_OF_SANDBOX, &(struct error){ 0 });
	request_refuse(request, 429,
		       "too many URLs with a wrong signature have come; try again later");
	return NULL;
}

bool token_admit_signature(struct request *request, const char *operation)
{
	static struct rate_limit searches;
	bool is_counted = !*request->sandbox;
	autojson json_t *notes = candidates(request, &searches);
	struct search search = { request->query, operation, .notes = notes };
	const char *end = given_text(request->query, "signature_expiration");
	uint64_t end_s = UINT64_MAX;

	fiber_aside(search_notes, &search, json_object_size(notes) * KIB);
	/* A name with a colon could carry the end of another URL's path. */
	if (!search.key_id || strchr(text_field(request->query, "username"), ':') ||
	    !admit_key(request, search.key_id))
		return false;
	copy_text(request->sandbox, search.sandbox);
	if (end && (!text_to_number(end, INT64_MAX, &end_s) ||
		    end_s < core_now_ns(request->core) / NS_PER_S))
		return request_refuse(request, 401, "signature is already expired");
	if (is_counted)
		searches.paid_until_ns -= 60 * NS_PER_S / VAIN_SEARCHES_PER_MINUTE;
	return true;
}
