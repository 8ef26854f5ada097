#include "api/core/cluster/joining.h"

#include "api/core/cluster/membership.h"
#include "api/store/cluster_rows.h"
#include "api/store/node_rows.h"
#include "lib/net/internal_ranges.h"

static char *key_object(const struct cluster_row *row)
{
	return xasprintf("key-%s", row->id);
}

static void combine(uint8_t key[SEAL_KEY_SIZE], const void *a, const void *b)
{
	for (size_t i = 0; i < SEAL_KEY_SIZE; i++)
		key[i] = ((const uint8_t *)a)[i] ^ ((const uint8_t *)b)[i];
}

static int store_key(struct joining *joining, struct cluster_row *row, struct error *err)
{
	autobuffer struct buffer in_bucket = { 0 }, encoded = { 0 }, read_back = { 0 };
	autofree char *name = key_object(row);
	uint8_t half[SEAL_KEY_SIZE];

	random_bytes(buffer_reserve(&in_bucket, SEAL_KEY_SIZE), SEAL_KEY_SIZE);
	buffer_commit(&in_bucket, SEAL_KEY_SIZE);
	combine(half, joining->key, in_bucket.data);
	base64_encode(&encoded, half, sizeof(half));
	copy_text(row->key_half, encoded.data);
	if (bucket_put(&joining->bucket, name, &in_bucket, err) < 0 ||
	    bucket_get(&joining->bucket, name, &read_back, err) < 0)
		return -1;
	if (read_back.len != SEAL_KEY_SIZE ||
	    memcmp(read_back.data, in_bucket.data, SEAL_KEY_SIZE) != 0)
		return error_set(err, 0,
				 "the bucket does not give back what it was given; check its URL");
	return 0;
}

static int found(struct joining *joining, struct store *shared, struct error *err)
{
	struct store *own = store_open(storage_size_mib(), err);
	autofree char *sealed = seal_json(joining->files);
	struct cluster_row row = { .sealed_files = sealed };

	if (!own)
		return -1;
	random_hex(row.id, MACHINE_ID_DIGITS);

	int result = store_key(joining, &row, err) ?: cluster_rows_found(shared, &row, own, err);

	store_close(own);
	if (result > 0)
		log_line("founded a cluster with all that this machine has");
	return MIN(result, 0);
}

static int require_unused(struct error *err)
{
	struct store *own = store_open(storage_size_mib(), err);
	int64_t is_used = own ? store_is_in_use(own, err) : -1;

	if (own)
		store_close(own);
	if (is_used <= 0)
		return is_used;
	return error_set(
		err, 0,
		"this state folder has sandboxes, images or accounts of its own, which only a "
		"cluster's first node can bring; give an empty database, or use another state "
		"folder");
}

static int fetch_key(struct joining *joining, const struct cluster_row *row, struct error *err)
{
	autobuffer struct buffer in_bucket = { 0 }, in_database = { 0 };
	autofree char *name = key_object(row);

	if (bucket_get(&joining->bucket, name, &in_bucket, err) < 0)
		return error_remedy(err, "give the same bucket as the other nodes have");
	base64_decode(&in_database, row->key_half, strlen(row->key_half));
	if (in_bucket.len == SEAL_KEY_SIZE && in_database.len == SEAL_KEY_SIZE)
		combine(joining->key, in_bucket.data, in_database.data);
	seal_init(joining->key);
	return 0;
}

/* One that the cluster lacks, as for a new domain, becomes the cluster's. */
static int share_files(struct joining *joining, struct store *shared, const struct cluster_row *row,
		       struct error *err)
{
	autojson json_t *theirs = unseal_json(row->sealed_files);

	if (!theirs)
		return error_set(err, 0,
				 "the cluster's key does not open its database; restore the object "
				 "key-%s in the bucket from a backup",
				 row->id);
	json_object_update(joining->files, theirs);

	autofree char *sealed = seal_json(joining->files);

	return json_equal(joining->files, theirs) ? 0 : cluster_rows_set_files(shared, sealed, err);
}

static int require_closed(const char *name, const char *address, const json_t *blocked,
			  const char *blocker, struct error *err)
{
	autocidrs struct cidr_list closed = internal_ranges();
	struct endpoint endpoint;
	struct cidr range;

	for_each_text(text, blocked)
		if (cidr_parse(text, &range, err) == 0)
			cidr_list_add(&closed, &range);
	if (endpoint_parse(address, &endpoint, err) < 0 ||
	    cidr_list_covers(&closed, &endpoint.address))
		return 0;
	return error_set(
		err, 0,
		"the sandboxes of %s could reach the node %s at %s; give nodes private addresses "
		"with --node-listen, or give each --block with the range that they are in",
		blocker, name, cidr_text(&endpoint.address));
}

static bool is_on_loopback(const char *address)
{
	struct endpoint endpoint;

	return endpoint_parse(address, &endpoint, &(struct error){ 0 }) == 0 &&
	       endpoint_is_loopback(&endpoint);
}

static int check_addresses(const struct settings *settings, struct store *shared, struct error *err)
{
	struct member own = membership_describe(settings, shared);
	autojson json_t *others = node_rows_others(shared, err);
	json_t *other;
	size_t i;

	json_array_foreach(others, i, other) {
		const char *name = text_field(other, "name"),
			   *address = text_field(other, "address");

		if (is_on_loopback(address) != is_on_loopback(own.address))
			return error_set(
				err, 0,
				"this node would be at %s, and %s is at %s, so one could not reach "
				"the other; give --node-listen ADDRESS:PORT to the one on loopback",
				own.address, name, address);
		if (require_closed(name, address, settings->block, own.name, err) < 0 ||
		    require_closed(own.name, own.address, given(other, "blocked"), name, err) < 0)
			return -1;
	}
	return others ? 0 : -1;
}

static int join(struct joining *joining, struct store *shared, struct cluster_row *row,
		struct error *err)
{
	int is_there = cluster_rows_get(shared, row, err);

	if (!is_there && !*joining->cluster_id)
		is_there = found(joining, shared, err) ?: cluster_rows_get(shared, row, err);
	if (is_there < 0)
		return -1;
	if (*joining->cluster_id && !text_equal(joining->cluster_id, row->id))
		return error_set(err, 0,
				 "this state folder is part of another cluster than that database "
				 "holds; give its own, or use another state folder");
	if (!*joining->cluster_id && !text_equal(row->founder, joining->node_id) &&
	    (require_unused(err) < 0 || fetch_key(joining, row, err) < 0 || store_empty(err) < 0))
		return -1;
	copy_text(joining->cluster_id, row->id);
	return share_files(joining, shared, row, err)
		       ?: check_addresses(joining->settings, shared, err);
}

int joining_run(struct joining *joining, struct error *err)
{
	struct store *shared = store_connect(joining->settings->database, joining->node_id, err);
	struct cluster_row row = { 0 };

	seal_init(joining->key);
	if (!shared && *joining->cluster_id)
		log_line("%s; starting without it", err->text);
	if (!shared)
		return *joining->cluster_id ? 0 : -1;

	int result = join(joining, shared, &row, err);

	free(row.sealed_files);
	store_close(shared);
	return result;
}

int joining_finish(struct error *err)
{
	return store_retire(err);
}
