#include "api/proxy/sites.h"

#include <errno.h>

#include "api/proxy/upstream.h"
#include "api/proxy/visit.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/crc32c.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

static unsigned bucket_of(const char *label)
{
	return crc32c(label, strlen(label)) % SITE_BUCKETS;
}

static struct site *add(struct daemon *daemon, const struct port_row *row)
{
	struct site *site = xcalloc(1, sizeof(*site));

	*site = (struct site){ .daemon = daemon, .row = *row };
	LIST_INSERT_HEAD(&daemon->sites[bucket_of(row->label)], site, link);
	return site;
}

static void cut_connections(struct site *site)
{
	while (!LIST_EMPTY(&site->visits))
		visit_fail(LIST_FIRST(&site->visits), 404, "this address is no longer hosted");
	while (!LIST_EMPTY(&site->idle))
		upstream_close(LIST_FIRST(&site->idle));
}

static void forget(struct site *site)
{
	cut_connections(site);
	LIST_REMOVE(site, link);
	free(site);
}

int sites_load(struct daemon *daemon, struct error *err)
{
	autofinalize sqlite3_stmt *query = port_rows_all(daemon->db, err);
	struct port_row row;
	int found;

	while ((found = port_rows_next(query, &row, err)) > 0)
		add(daemon, &row);
	return found;
}

struct site *sites_find(struct daemon *daemon, const char *label)
{
	struct site *site;

	LIST_FOREACH(site, &daemon->sites[bucket_of(label)], link)
		if (text_equal(site->row.label, label))
			break;
	return site;
}

struct site *sites_next_of(struct daemon *daemon, const char *sandbox_id, struct site *after)
{
	for (unsigned i = after ? bucket_of(after->row.label) : 0; i < SITE_BUCKETS;
	     i++, after = NULL)
		for (struct site *site = after ? LIST_NEXT(after, link)
					       : LIST_FIRST(&daemon->sites[i]);
		     site; site = LIST_NEXT(site, link))
			if (text_equal(site->row.sandbox_id, sandbox_id))
				return site;
	return NULL;
}

static struct site *change(struct site *site, const struct port_row *wanted, struct error *err)
{
	struct port_row row = site->row;

	row.is_public = wanted->is_public;
	row.wakes = wanted->wakes;
	row.is_from_inside = wanted->is_from_inside;
	if (port_rows_put(site->daemon->db, &row, err) < 0)
		return NULL;
	if (site->row.is_public && !row.is_public)
		cut_connections(site);
	site->row = row;
	return site;
}

struct site *sites_host(struct daemon *daemon, struct port_row row, struct error *err)
{
	unsigned count = 0;

	for (struct site *site = NULL; (site = sites_next_of(daemon, row.sandbox_id, site));
	     count++)
		if (site->row.port == row.port)
			return change(site, &row, err);
	if (count == SITES_OF_SANDBOX_MAX) {
		*err = (struct error){
			EEXIST, "a sandbox can host at most 64 ports; 'sbx unhost' ends one"
		};
		return NULL;
	}
	random_hex(row.label + sprintf(row.label, "%u-", row.port), PORT_LABEL_DIGITS);
	random_hex(row.token + sprintf(row.token, PORT_TOKEN_PREFIX), KEY_DIGITS);
	row.created_ns = clock_wall_ns();
	return port_rows_put(daemon->db, &row, err) < 0 ? NULL : add(daemon, &row);
}

int sites_revoke(struct site *site, struct error *err)
{
	if (port_rows_delete(site->daemon->db, site->row.label, err) < 0)
		return -1;
	forget(site);
	return 0;
}

int sites_revoke_from_inside(struct daemon *daemon, const char *sandbox_id, struct error *err)
{
	for (struct site *next, *site = sites_next_of(daemon, sandbox_id, NULL); site;
	     site = next) {
		next = sites_next_of(daemon, sandbox_id, site);
		if (site->row.is_from_inside && sites_revoke(site, err) < 0)
			return -1;
	}
	return 0;
}

void sites_forget_unstored(struct daemon *daemon)
{
	struct error ignored;

	for (size_t i = 0; i < SITE_BUCKETS; i++) {
		for (struct site *next, *site = LIST_FIRST(&daemon->sites[i]); site; site = next) {
			next = LIST_NEXT(site, link);
			if (db_number(db_query(daemon->db, &ignored,
					       "SELECT 1 FROM hosted_ports WHERE label = ?", "t",
					       site->row.label),
				      &ignored) == 0)
				forget(site);
		}
	}
}

void sites_forget_sandbox(struct daemon *daemon, const char *sandbox_id)
{
	for (struct site *site; (site = sites_next_of(daemon, sandbox_id, NULL));)
		forget(site);
}
