#include "api/core/sandboxes/description.h"

#include <openssl/evp.h>

#include "api/core/lifecycle/sandbox.h"
#include "api/model/addresses.h"
#include "api/node/node.h"
#include "api/store/sandbox_rows.h"
#include "lib/proto/walls.h"

#define LISTED_MAX 4096
#define LISTED_TEXT_MAX (4 * KIB)

static json_t *address_to_json(struct cidr address)
{
	return address.family ? json_string(cidr_text(&address)) : json_null();
}

json_t *sandbox_addresses_to_json(struct core *core, const char *id)
{
	return json_pack("{so so}", "ipv4Address", address_to_json(sandbox_ipv4_address(core, id)),
			 "ipv6Address", address_to_json(address_of_id(node_facts(core->node), id)));
}

/* A node that listens everywhere is reached by a name under its domain. */
static json_t *ssh_endpoint_to_json(const struct core *core, const struct sandbox_row *row)
{
	const struct settings *settings = core->settings;
	struct endpoint endpoint = { settings->ssh.address, .port = row->ssh_port };
	char text[ENDPOINT_TEXT_SIZE];

	if (!row->ssh_port)
		return json_null();
	if (endpoint_is_wildcard(&endpoint) && !core->host->emulated &&
	    !text_equal(settings->domain, DEFAULT_DOMAIN))
		return json_sprintf("ssh.%s:%u", settings->domain, row->ssh_port);
	return json_string(endpoint_format(&endpoint, text));
}

static json_t *ssh_host_key_to_json(const struct sandbox_row *row)
{
	if (row->ephemeral)
		return json_null();
	EVP_PKEY *pair =
		EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, row->ssh_seed, SSH_KEY_SIZE);
	autobuffer struct buffer line = { 0 };
	uint8_t key[SSH_KEY_SIZE];

	if (pair && EVP_PKEY_get_raw_public_key(pair, key, &(size_t){ sizeof(key) }) == 1)
		ssh_format_public_key(&line, key);
	EVP_PKEY_free(pair);
	return line.len ? json_string(line.data) : json_null();
}

static const char *state_of(struct core *core, const struct sandbox_row *row)
{
	static const char *const phases[] = { NULL, "starting", "pausing", "stopping" };
	bool is_starting = row->state == SANDBOX_CREATING ||
			   (row->is_moving && sandbox_state_is_at_rest(row->state));

	if (core_has_lost(core, row))
		return "lost";
	return phases[is_starting ? PHASE_STARTING : sandbox_phase(core, row->id)]
		       ?: sandbox_state_name(row->state);
}

static json_t *reason_of(struct core *core, const struct sandbox_row *row)
{
	if (core_has_lost(core, row))
		return json_sprintf("its node %s does not answer",
				    core_member(core, row->node)->name);
	return json_from_text(row->is_moving ? "it is moving to another node"
					     : text_or_null(row->state_reason));
}

static json_t *whereabouts_to_json(struct core *core, const struct sandbox_row *row)
{
	const struct member *member = core_member(core, row->node);
	bool is_in_bucket = row->upload.is_current && row->upload.time_ns &&
			    sandbox_state_is_at_rest(row->state);

	return json_pack("{ss? so so}", "node", member ? member->name : NULL, "inBucket",
			 core->cluster ? json_boolean(is_in_bucket) : json_null(), "uploadedAt",
			 json_from_time(row->upload.time_ns));
}

json_t *sandbox_to_json(void *core, const void *sandbox)
{
	const struct sandbox_row *row = sandbox;
	json_t *object =
		json_pack("{ss ss? ss so}", "id", row->id, "name", text_or_null(row->name), "state",
			  state_of(core, row), "stateReason", reason_of(core, row));

	json_object_update_new(object, spec_to_json(&row->spec));
	json_object_update_new(object, sandbox_addresses_to_json(core, row->id));
	if (!core_owns(core, row))
		json_object_set_new(object, "ipv6Address", json_null());
	json_object_update_new(object, whereabouts_to_json(core, row));
	json_object_update_new(object, json_pack("{so so ss? ss? so so so}", "sshEndpoint",
						 ssh_endpoint_to_json(core, row), "sshHostKey",
						 ssh_host_key_to_json(row), "parentId",
						 text_or_null(row->parent_id), "snapshotId",
						 text_or_null(row->snapshot_id), "createdAt",
						 json_from_time(row->created_ns), "expiresAt",
						 json_from_time(row->expires_ns), "walls",
						 walls_to_json(row->walls)));
	return object;
}

json_t *sandbox_describe(struct core *core, const char *id, struct error *err)
{
	const struct sandbox_row *at_hand = sandbox_row_at_hand(core, id);
	autorow struct sandbox_row row = { 0 };

	/* Reading a hundred forks' variables anew would hold up the loop. */
	if (at_hand && !(core->cluster && at_hand->upload.time_ns))
		return sandbox_to_json(core, at_hand);
	*err = (struct error){ FAULT_CONFLICT, SANDBOX_DELETED_MEANWHILE };
	return sandbox_rows_get(core->store, id, &row, err) > 0 ? sandbox_to_json(core, &row)
								: NULL;
}

/* What its description has beside its row. */
static json_t *stamp_of(struct core *core, const struct listed_sandbox *listed)
{
	const struct member *member = core_member(core, listed->node);
	struct cidr address = sandbox_ipv4_address(core, listed->id);
	autobuffer struct buffer stamp = { 0 };

	buffer_append(&stamp, listed->stamp.data, listed->stamp.len);
	buffer_append(&stamp, address.bytes, sizeof(address.bytes));
	buffer_append(&stamp, &(uint8_t){ sandbox_phase(core, listed->id) }, 1);
	if (member)
		buffer_printf(&stamp, "%d%s", member->is_lost, member->name);
	return json_stringn_nocheck(stamp.data, stamp.len);
}

json_t *sandbox_to_listed_text(void *context, const void *sandbox)
{
	const struct listed_sandbox *listed = sandbox;
	struct core *core = context;
	autojson json_t *stamp = stamp_of(core, listed);
	json_t *known = json_object_get(core->listed, listed->id);

	if (json_equal(json_array_get(known, 0), stamp))
		return json_incref(json_array_get(known, 1));

	autorow struct sandbox_row row = { 0 };

	sandbox_rows_read_listed(listed, &row);

	autobuffer struct buffer line = json_to_line(sandbox_to_json(core, &row));
	json_t *text = json_stringn_nocheck(line.data, line.len - 1);

	json_object_del(core->listed, listed->id);
	if (json_object_size(core->listed) == LISTED_MAX)
		json_object_del(core->listed, json_object_iter_key(json_object_iter(core->listed)));
	if (line.len + json_string_length(stamp) <= 2 * LISTED_TEXT_MAX) {
		core->listed = core->listed ?: json_object();
		json_object_set_new(core->listed, listed->id, json_pack("[OO]", stamp, text));
	}
	return text;
}
