/*
 * RFC 7208's check_host() for a sender that no record lists. That one is taken through every term
 * that counts, so it meets each limit and each error that any sender could.
 */
#include "api/programs/inspect/dns/dns.h"
#include "api/programs/inspect/mail/mail.h"
#include "api/programs/inspect/mail/mail_records.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* Section 4.6.4. */
#define LOOKUPS_MAX 10
#define VOID_LOOKUPS_MAX 2
#define MAIL_SERVERS_MAX 10

struct walk {
	struct inspection *inspection;
	const char *origin;
	json_t *followed, *all_terms;
	unsigned lookups, void_lookups;
	bool depends_on_sender;
};

struct visit {
	const char *domain;
	const struct visit *from;
};

/* In this file, -1 means that the report is concluded. */
#define reject(walk, ...) (report_conclude((walk)->inspection->report, NEGATIVE, __VA_ARGS__), -1)

static int check_host(struct walk *walk, const struct visit *visit, const char **result);

/* The name that a term looks up; or NULL if that depends on the sender. */
static char *target_of(const struct walk *walk, const struct visit *visit, const json_t *term)
{
	const char *value = text_field(term, "value"), *end = value;
	autobuffer struct buffer name = { 0 };

	/* Prefix lengths follow the last label or macro. */
	while (strpbrk(end, ".}"))
		end = strpbrk(end, ".}") + 1;
	for (end += strcspn(end, "/"); value < end;) {
		bool is_domain = strncasecmp(value, "%{d}", 4) == 0;

		if (is_domain || strncasecmp(value, "%{o}", 4) == 0) {
			buffer_printf(&name, "%s", is_domain ? visit->domain : walk->origin);
			value += 4;
		} else if (*value == '%') {
			return NULL;
		} else {
			buffer_append(&name, value++, 1);
		}
	}
	return dns_plain_name(name.len ? name.data : visit->domain);
}

static int count_records(struct walk *walk, const char *name, const char *type)
{
	autojson json_t *records = dns_look_up(walk->inspection, name, type, NULL);

	return records ? (int)dns_count(records, type) : -1;
}

/* For "a", "mx" and "exists". Gives 1 if it matches every sender. */
static int look_for_hosts(struct walk *walk, const char *mechanism, const char *name)
{
	bool is_mx = text_equal(mechanism, "mx");
	int count = count_records(walk, name, is_mx ? "MX" : "A");

	if (!count && text_equal(mechanism, "a"))
		count = count_records(walk, name, "AAAA");
	if (count < 0)
		return -1;
	if (is_mx && count > MAIL_SERVERS_MAX)
		return reject(walk, "%s has more than %d MX records, where receivers give up", name,
			      MAIL_SERVERS_MAX);
	if (!count && ++walk->void_lookups > VOID_LOOKUPS_MAX)
		return reject(walk,
			      "more than %d look-ups find nothing, where receivers give up; the "
			      "last is of %s",
			      VOID_LOOKUPS_MAX, name);
	return count && text_equal(mechanism, "exists");
}

/* Gives 1 if it matches every sender. result gets that of another record, if one is read. */
static int look_up(struct walk *walk, const struct visit *visit, const json_t *term,
		   const char **result)
{
	const char *name = text_field(term, "name");
	autofree char *target = target_of(walk, visit, term);
	bool leads_on = text_equal(name, "include") || text_equal(name, "redirect");

	if (++walk->lookups > LOOKUPS_MAX)
		return reject(walk,
			      "it needs more than %d look-ups, where receivers give up; the next "
			      "is \"%s\" in %s",
			      LOOKUPS_MAX, name, visit->domain);
	walk->depends_on_sender |= leads_on && !target;
	if (!target || text_equal(name, "ptr"))
		return 0;
	if (!leads_on)
		return look_for_hosts(walk, name, target);
	for (const struct visit *each = visit; each; each = each->from)
		if (text_equal(each->domain, target))
			return reject(walk, "%s leads to %s, in a loop", visit->domain, target);
	if (check_host(walk, &(struct visit){ target, visit }, result) < 0)
		return -1;
	return *result && text_equal(*result, "pass");
}

static int matches_all(struct walk *walk, const struct visit *visit, const json_t *mechanism)
{
	const char *name = text_field(mechanism, "name"), *inner = NULL;

	if (text_equal(name, "all"))
		return 1;
	/* To let a whole address family in is to let anybody in. */
	if (text_after(name, "ip"))
		return text_equal(text_field(mechanism, "qualifier"), "pass") &&
		       strstr(text_field(mechanism, "value"), "/0");
	return look_up(walk, visit, mechanism, &inner);
}

/* The terms of the domain's one record, which are kept until the walk ends. */
static const json_t *load(struct walk *walk, const struct visit *visit)
{
	json_t *report = walk->inspection->report;
	autojson json_t *found = mail_find(walk->inspection, visit->domain, SPF);
	const char *record = mail_only(report, found, visit->domain, SPF);
	struct error err;

	if (!record)
		return NULL;

	json_t *terms = spf_read_terms(record, &err);

	json_array_append_new(walk->all_terms, terms);
	if (visit->from) {
		json_array_append_new(walk->followed, json_pack("{ss ss}", "name", visit->domain,
								"record", record));
	} else {
		report_add(report, "record", json_string(record));
		report_add(report, "terms", json_incref(terms));
	}
	if (!terms)
		report_conclude(report, NEGATIVE, "%s, so receivers discard the record of %s",
				err.text, visit->domain);
	return terms;
}

/* result is a qualifier, or NULL if it depends on the sender. */
static int check_host(struct walk *walk, const struct visit *visit, const char **result)
{
	const json_t *terms = load(walk, visit), *redirect = NULL;

	if (!terms)
		return -1;
	for (size_t i = 0; i < json_array_size(terms); i++) {
		const json_t *term = json_array_get(terms, i);

		*result = text_or_null(text_field(term, "qualifier"));
		if (text_equal(text_field(term, "name"), "redirect"))
			redirect = term;

		int match = *result ? matches_all(walk, visit, term) : 0;

		if (match)
			return MIN(match, 0);
	}
	*result = redirect ? NULL : "neutral";
	return redirect && look_up(walk, visit, redirect, result) < 0 ? -1 : 0;
}

int inspect_spf(struct inspection *inspection, struct error *err)
{
	autofree char *domain = dns_plain_name(text_field(inspection->input, "domain"));
	autojson json_t *all_terms = json_array();
	struct walk walk = { inspection, domain, json_array(), .all_terms = all_terms };
	json_t *report = inspection->report;
	const char *others = NULL;

	report_add(report, "name", json_string(domain));

	int status = check_host(&walk, &(struct visit){ .domain = domain }, &others);

	report_add(report, "followed", walk.followed);
	report_add(report, "lookups", json_integer(walk.lookups));
	if (status < 0)
		return 0;
	report_add(report, "otherSenders", json_string(others));
	if (others && text_equal(others, "pass"))
		return report_conclude(report, NEGATIVE,
				       "it lets anybody send in this domain's name");
	return report_conclude(
		report, POSITIVE,
		"there is one SPF record, which is well-formed and needs %u of %d look-ups%s",
		walk.lookups, LOOKUPS_MAX,
		walk.depends_on_sender ? "; records whose names depend on the sender may add more"
				       : "");
}
