#include "api/model/network/service.h"

#include <stdio.h>
#include <sys/socket.h>

#include "lib/base/crc32c.h"
#include "lib/base/text.h"

#define EXAMPLE "pypi=10.0.5.7:443"

static bool is_account_list(const char *text)
{
	return text_equal(text, "*") || (text_is_name(text, 4 * KIB, "._-+") && *text != '+' &&
					 !strstr(text, "++") && text[strlen(text) - 1] != '+');
}

int service_parse(const char *text, struct service *service, struct error *err)
{
	size_t name_len = strcspn(text, "=");
	const char *target = text + name_len + !!text[name_len], *sign = strchr(target, '@');
	struct place named;

	*service = (struct service){ .accounts = sign ? sign + 1 : NULL };
	if (!text[name_len] || place_parse(text, name_len, &named, err) < 0 || named.port ||
	    !*named.name || strchr(named.name, '.') || text_equal(named.name, "localhost"))
		return error_set(err, 0,
				 "begin with a name of letters, digits and '-', like " EXAMPLE);
	snprintf(service->name, sizeof(service->name), "%.63s", named.name);
	if (place_parse(target, strcspn(target, "@"), &service->target, err) < 0)
		return -1;
	if (!service->target.port || *service->target.name == '*')
		return error_set(err, 0,
				 "give one name, address or range, and its port, like " EXAMPLE);
	if (sign && !is_account_list(service->accounts))
		return error_set(err, 0,
				 "after the @, give accounts like team-a+team-b, or * for all");
	return 0;
}

bool service_next(const json_t *list, size_t *at, struct service *service)
{
	const char *text = json_string_value(json_array_get(list, (*at)++));
	struct error ignored;

	return text && service_parse(text, service, &ignored) == 0;
}

static bool lists(const char *accounts, const char *word)
{
	for (const char *at = accounts; *at; at += strcspn(at, "+"), at += *at == '+')
		if (strcspn(at, "+") == strlen(word) && text_after(at, word))
			return true;
	return false;
}

json_t *services_for_account(const json_t *list, const char *id, const char *name, bool is_operator)
{
	json_t *offered = json_array();
	struct service each;

	for_each_service(each, list)
		if (each.accounts ? lists(each.accounts, "*") || lists(each.accounts, id) ||
					    lists(each.accounts, name)
				  : is_operator)
			json_array_append_new(offered, json_sprintf("%s=%s", each.name,
								    place_text(&each.target)));
	return offered;
}

bool services_have_name(const json_t *list, const char *name)
{
	struct service each;

	for_each_service(each, list)
		if (text_equal(each.name, name))
			return true;
	return false;
}

bool service_is_one_host(const struct service *service)
{
	const struct cidr *range = &service->target.range;

	return !range->family || range->bits == 8 * cidr_byte_count(range);
}

/* Both are in 198.18.0.0/15, which RFC 2544 keeps off the internet. */
struct cidr service_address(const struct service *service)
{
	uint32_t hash = crc32c(service->name, strlen(service->name));

	return (struct cidr){ AF_INET, 32, { 198, 19, hash >> 24, 1 + hash % 254 } };
}

struct cidr address_of_unresolved(void)
{
	return (struct cidr){ AF_INET, 32, { 198, 18, 0, 1 } };
}
