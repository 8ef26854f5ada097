#include "api/programs/image/pull/reference.h"

#include <regex.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define DEFAULT_REGISTRY "docker.io"
#define DEFAULT_REGISTRY_HOST "registry-1." DEFAULT_REGISTRY
#define REMEDY_FORM "write it as [HOST[:PORT]/]REPOSITORY[:TAG][@DIGEST]"

/* The grammar for names and tags is in the distribution specification, "Pulling manifests". */
#define COMPONENT "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
#define REPOSITORY_PATTERN "^" COMPONENT "(/" COMPONENT ")*$"
#define TAG_PATTERN "^[a-zA-Z0-9_][a-zA-Z0-9._-]*$"
#define HOST_PATTERN "^([a-zA-Z0-9][a-zA-Z0-9.-]*|\\[[0-9a-fA-F:]+\\])(:[0-9]{1,5})?$"

static bool matches(const char *text, const char *pattern)
{
	regex_t compiled;

	if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		return false;
	bool matched = regexec(&compiled, text, 0, NULL, 0) == 0;

	regfree(&compiled);
	return matched;
}

/* Ends text at separator, and gives what followed it, or NULL. */
static char *cut_at(char *text, char separator)
{
	char *at = strchr(text, separator);

	if (at)
		*at++ = '\0';
	return at;
}

static bool starts_with_host(const char *name)
{
	size_t len = strcspn(name, "/");

	return name[len] && (strcspn(name, ".:") < len || text_after(name, "localhost/"));
}

int reference_parse(const char *text, struct reference *reference, struct error *err)
{
	autofree char *name = xstrdup(text);
	const char *digest = cut_at(name, '@');
	const char *host = starts_with_host(name) ? name : DEFAULT_REGISTRY;
	char *repository = host == name ? cut_at(name, '/') : name;
	const char *tag = cut_at(repository, ':') ?: "latest";

	/* These messages leave the text out, since a mistyped one may hold a password. */
	*reference = (struct reference){ 0 };
	if (strstr(text, "://"))
		return error_set(err, 0, "the reference is a URL; " REMEDY_FORM);
	if (digest && !digest_parse(digest, &reference->digest))
		return error_set(err, 0,
				 "the reference has no valid digest after its @; " REMEDY_FORM);
	if (strlen(host) > REFERENCE_NAME_MAX || !matches(host, HOST_PATTERN))
		return error_set(err, 0, "the reference's host is not valid; " REMEDY_FORM);
	if (strlen(repository) > REFERENCE_NAME_MAX || !matches(repository, REPOSITORY_PATTERN))
		return error_set(err, 0,
				 "the reference's repository must be up to %d lower-case "
				 "letters, digits and separators; " REMEDY_FORM,
				 REFERENCE_NAME_MAX);
	if (strlen(tag) > REFERENCE_TAG_MAX || !matches(tag, TAG_PATTERN))
		return error_set(err, 0, "the reference's tag is not valid; " REMEDY_FORM);

	bool is_default = text_equal(host, DEFAULT_REGISTRY) ||
			  text_equal(host, DEFAULT_REGISTRY_HOST) ||
			  text_equal(host, "index." DEFAULT_REGISTRY);

	reference->is_default_registry = is_default;
	snprintf(reference->host, sizeof(reference->host), "%s",
		 is_default ? DEFAULT_REGISTRY_HOST : host);
	snprintf(reference->repository, sizeof(reference->repository), "%s%s",
		 is_default && !strchr(repository, '/') ? "library/" : "", repository);
	snprintf(reference->tag, sizeof(reference->tag), "%s", tag);
	return 0;
}

char *reference_format(const struct reference *reference)
{
	bool by_digest = *reference->digest.text;

	return xasprintf("%s/%s%c%s",
			 reference->is_default_registry ? DEFAULT_REGISTRY : reference->host,
			 reference->repository, by_digest ? '@' : ':',
			 by_digest ? reference->digest.text : reference->tag);
}
