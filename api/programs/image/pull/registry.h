/* Reads from one repository of a registry, logging in when it asks. */
#pragma once

#include "api/programs/image/pull/patience.h"
#include "api/programs/image/pull/reference.h"

struct registry {
	CURL *curl;
	const struct reference *reference;
	enum plain_http plain_http;
	const char *scheme;
	bool has_answered;
	char *credentials;	/* as the value of an Authorization header, or NULL */
	json_t *authorizations; /* by origin: what each server is sent, once it has asked */
	struct reach reach;
	struct patience patience;
};

/* username may be NULL. */
struct registry registry_new(const struct reference *reference, const char *username,
			     const char *password, bool plain_http);
void registry_free(struct registry *registry);

#define autoregistry __attribute__((cleanup(registry_free)))

/* name is a digest, or a manifest's tag. stated, which may be NULL, gets the registry's digest. */
int registry_get(struct registry *registry, bool is_manifest, const char *name, struct sink *sink,
		 struct digest *stated, struct error *err);
/* Appends to out, up to the limit for JSON. */
struct sink json_sink(struct buffer *out);
