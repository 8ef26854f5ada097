/* A name's records, less those that tell what is at an internal address. */
#include "api/programs/inspect/dns/dns.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/net/destination.h"

#define IPV6_DIGITS 32

static bool is_internal(const struct inspection *inspection, const char *address)
{
	struct cidr ignored;
	struct error err;

	return cidr_parse(address, &ignored, &err) == 0 &&
	       !destination_may_be_allowed(json_object_get(inspection->node, "rules"), address);
}

/* For a name under in-addr.arpa or ip6.arpa. Labels before a whole address are ignored. */
static bool stands_for_internal(const struct inspection *inspection, const char *name)
{
	autofree char *labels = dns_plain_name(name);
	autobuffer struct buffer address = { 0 };
	char *end = strrchr(labels, '.');

	if (!end || !text_equal(end, ".arpa"))
		return false;

	bool is_ipv6 = strstr(labels, ".ip6.arpa");

	if (!(end = strstr(labels, is_ipv6 ? ".ip6.arpa" : ".in-addr.arpa")))
		return false;
	for (unsigned i = 0; end && i < (is_ipv6 ? IPV6_DIGITS : 4); i++) {
		*end = '\0';
		end = strrchr(labels, '.');
		buffer_printf(&address, "%s%s",
			      !i	 ? ""
			      : !is_ipv6 ? "."
			      : i % 4	 ? ""
					 : ":",
			      end ? end + 1 : labels);
	}
	return is_internal(inspection, buffer_text(&address));
}

static bool is_withheld(const struct inspection *inspection, const json_t *record)
{
	const char *type = text_field(record, "type");

	return stands_for_internal(inspection, text_field(record, "name")) ||
	       ((text_equal(type, "A") || text_equal(type, "AAAA")) &&
		is_internal(inspection, text_field(record, "value")));
}

static int refuse(json_t *report, const char *name)
{
	return report_conclude(report, PROBE_FAILED, "%s is not shown: " DESTINATION_REFUSED, name);
}

int inspect_dns(struct inspection *inspection, struct error *err)
{
	const char *name = text_field(inspection->input, "name");
	const char *type = text_or_null(text_field(inspection->input, "type")) ?: "A";
	json_t *report = inspection->report;
	bool exists;

	if (stands_for_internal(inspection, name))
		return refuse(report, name);

	autojson json_t *records = dns_look_up(inspection, name, type, &exists);
	size_t count = dns_count(records, type);

	if (!records)
		return 0;
	if (!exists)
		return report_conclude(report, NEGATIVE, "the name %s does not exist (NXDOMAIN)",
				       name);
	if (!count)
		return report_conclude(report, NEGATIVE, "%s has no %s record", name, type);
	for (size_t i = json_array_size(records); i--;)
		if (is_withheld(inspection, json_array_get(records, i)))
			json_array_remove(records, i);
	if (!dns_count(records, type))
		return refuse(report, name);
	report_add(report, "records", json_incref(records));
	return report_conclude(
		report, POSITIVE, "%s has a record of the type %s%s", name, type,
		dns_count(records, type) < count ? "; internal addresses are withheld" : "");
}
