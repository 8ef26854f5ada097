#include "api/gateway/sites.h"

#include "api/core/callers.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/gateway/upstream.h"
#include "api/gateway/visit.h"
#include "lib/base/crc32c.h"

#define BUCKETS 64
#define UNSTORED_MAX 64 /* of one sandbox */

static LIST_HEAD(, site) sites[BUCKETS];

static unsigned bucket_of(const char *label)
{
	return crc32c(label, strlen(label)) % BUCKETS;
}

struct site *sites_find(const char *label)
{
	struct site *site;

	LIST_FOREACH(site, &sites[bucket_of(label)], link)
		if (text_equal(site->row.label, label))
			break;
	return site;
}

struct site *sites_next_of(const char *sandbox_id, struct site *after)
{
	for (unsigned i = after ? bucket_of(after->row.label) : 0; i < BUCKETS; i++, after = NULL)
		for (struct site *site = after ? LIST_NEXT(after, link) : LIST_FIRST(&sites[i]);
		     site; site = LIST_NEXT(site, link))
			if (!sandbox_id || text_equal(site->row.sandbox_id, sandbox_id))
				return site;
	return NULL;
}

static void cut_connections(struct site *site)
{
	while (!LIST_EMPTY(&site->visits))
		visit_fail(LIST_FIRST(&site->visits), 404, "this address is no longer hosted");
	while (!LIST_EMPTY(&site->idle))
		upstream_close(LIST_FIRST(&site->idle));
}

static struct site *add(struct core *core, const char *label)
{
	struct site *site = xcalloc(1, sizeof(*site));

	site->core = core;
	LIST_INSERT_HEAD(&sites[bucket_of(label)], site, link);
	return site;
}

static void forget(struct site *site)
{
	cut_connections(site);
	LIST_REMOVE(site, link);
	free(site);
}

static bool make_room(const char *sandbox_id)
{
	struct site *site = NULL, *unused = NULL;
	unsigned count = 0;

	while ((site = sites_next_of(sandbox_id, site))) {
		count += !!*site->key_id;
		unused = *site->key_id && !site->visit_count ? site : unused;
	}
	if (count >= UNSTORED_MAX && unused)
		forget(unused);
	return count < UNSTORED_MAX || unused;
}

struct site *sites_put_unstored(struct core *core, const struct port_row *row, const char *key_id,
				const char *asked_as)
{
	struct site *site = sites_find(row->label);

	if (!site && !make_room(row->sandbox_id))
		return NULL;
	site = site ?: add(core, row->label);
	site->row = *row;
	copy_text(site->key_id, key_id);
	copy_text(site->asked_as, asked_as);
	return site;
}

/* Those that are not marked. It takes the marks off the others. */
static void forget_unstored(const char *sandbox_id)
{
	for (struct site *next, *site = sites_next_of(sandbox_id, NULL); site; site = next) {
		next = sites_next_of(sandbox_id, site);
		if (site->is_stored) {
			site->is_stored = false;
			continue;
		}
		forget(site);
	}
}

void sites_review(struct core *core, const char *sandbox_id)
{
	autoports struct port_list ports = { 0 };
	struct error err;

	/* What cannot be read is closed. */
	if (sandbox_list_ports(core, sandbox_id, &ports, &err) < 0) {
		log_line("read the hosted ports: %s", err.text);
		ports.count = 0;
	}
	for (size_t i = 0; i < ports.count; i++) {
		const struct port_row *row = &ports.all[i];
		struct site *site = sites_find(row->label) ?: add(core, row->label);

		if (site->row.is_public && !row->is_public)
			cut_connections(site);
		site->row = *row;
		site->is_stored = true;
	}
	for (struct site *site = NULL; (site = sites_next_of(sandbox_id, site));)
		site->is_stored |=
			*site->key_id &&
			caller_from_key_id(core, site->key_id, &(struct caller){ 0 }, &err) > 0;
	forget_unstored(sandbox_id);
}

void sites_forget_sandbox(const char *sandbox_id)
{
	forget_unstored(sandbox_id);
}
