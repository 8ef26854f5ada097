#include "api/programs/bucket/address.h"

#include <curl/curl.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define REGION_DEFAULT "us-east-1"

static char *part(CURLU *parsed, CURLUPart which, unsigned flags)
{
	char *text = NULL;

	curl_url_get(parsed, which, &text, flags);
	return text;
}

int address_parse(const char *url, struct address *address, struct error *err)
{
	CURLU *parsed = curl_url();
	bool is_url = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
		      (text_after(url, "https://") || text_after(url, "http://"));
	const char *query = part(parsed, CURLUPART_QUERY, 0) ?: "region=" REGION_DEFAULT;
	const char *region = text_after(query, "region=") ?: "";

	address->key = part(parsed, CURLUPART_USER, CURLU_URLDECODE);
	address->secret = part(parsed, CURLUPART_PASSWORD, CURLU_URLDECODE);
	if (!is_url || !address->key || !address->secret || !text_is_name(region, 64, "-_"))
		return error_set(
			err, 0,
			"its URL must be like https://KEY:SECRET@HOST/BUCKET?region=REGION, "
			"with %%2F for a / in the secret");
	curl_url_set(parsed, CURLUPART_USER, NULL, 0);
	curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0);
	curl_url_set(parsed, CURLUPART_QUERY, NULL, 0);

	const char *base = part(parsed, CURLUPART_URL, 0) ?: "/";

	address->base = xasprintf("%s%s", base, base[strlen(base) - 1] == '/' ? "" : "/");
	address->signing = xasprintf("aws:amz:%s:s3", region);
	return 0;
}
