#include "api/routes/sandbox_json.h"

#include <inttypes.h>
#include <sched.h>

#include "api/image/import.h"
#include "api/model/addresses.h"
#include "api/model/paths.h"
#include "api/net/reach.h"
#include "api/net/ssh_forward.h"
#include "api/routes/environment_choice.h"
#include "api/sandbox/sandbox.h"
#include "api/secrets/share.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/proto/walls.h"

#define DISK_MIB_DEFAULT 4096
#define DISK_MIB_SPARE 2048

const char *fields_name(struct fields *f)
{
	const char *name = fields_string(f, "name", SANDBOX_NAME_MAX);

	if (name && !is_plain_name(name))
		fields_fail(f, "name", "must be " PLAIN_NAME_RULE);
	return name;
}

static void check_pinned_cpus(struct fields *f, const struct sandbox_spec *spec)
{
	cpu_set_t allowed = { 0 };

	if (spec->pinned_count)
		sched_getaffinity(0, sizeof(allowed), &allowed);
	for (unsigned i = 0; i < spec->pinned_count && !f->failed; i++)
		if (!CPU_ISSET(spec->pinned_cpus[i], &allowed))
			fields_fail(f, "pinCpus", "has CPU %u, which this host does not offer",
				    spec->pinned_cpus[i]);
}

/* A copy is not the tools' because its original was. The VM of executed code is nobody's. */
static void note_maker(const struct request *request, struct sandbox_spec *spec)
{
	bool is_for_tools = request->caller.tool_rules && !request->is_for_execution;

	snprintf(spec->tool_key, sizeof(spec->tool_key), "%s",
		 is_for_tools ? request->caller.key.id : "");
	if (is_for_tools && !spec->ttl_ms)
		spec->ttl_ms = TOOL_TTL_MS_DEFAULT;
	spec->lacks_network_device = request->is_for_execution;
}

/* An original's own variables are judged before the request's are added to them. */
static bool read_the_rest(struct request *request, struct fields *f, struct sandbox_row *row,
			  enum origin origin)
{
	const struct account_row *account = &request->caller.account;
	struct environment_choice choice = environment_choice_read(f);
	struct sandbox_spec *spec = &row->spec;

	if (!f->failed && !environment_choice_apply(request, choice, origin, spec))
		return false;
	row->account = request->account;
	snprintf(row->name, sizeof(row->name), "%s", fields_name(f) ?: "");
	spec->snapshots_off |= account->snapshots_off;
	spec->monitoring_off |= account->monitoring_off;
	spec_read_free(f, spec);
	reach_check_entries(f, &spec->network, &request->daemon->host.net);
	note_maker(request, spec);
	check_pinned_cpus(f, spec);
	if (spec->snapshots_off && fields_number(f, "autoSnapshotMs", 0, DURATION_MS_MAX, 0))
		fields_fail(f, "autoSnapshotMs", "cannot be had with snapshots off");
	if (spec->monitoring_off && fields_bool(f, "trace", false))
		fields_fail(f, "trace", "cannot be had with monitoring off");
	if (spec->pinned_count && !account->is_operator)
		fields_fail(f, "pinCpus", "is only for an operator's account");
	return request_fields_ok(request, f);
}

static void refuse_fixed_fields(struct fields *f)
{
	static const char *const fixed[] = { "image", "cpus", "memoryMib", "diskMib",
					     "cold",  "init", "kernel",	   "bootArgs" };

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		if (fields_any(f, fixed[i]))
			fields_fail(f, fixed[i],
				    "cannot be chosen: a copy has that of its original");
}

bool sandbox_copy_from_json(struct request *request, struct fields *f,
			    const struct sandbox_spec *original, struct sandbox_row *row)
{
	row->spec = spec_copy(original);
	refuse_fixed_fields(f);
	return read_the_rest(request, f, row, FROM_ORIGINAL);
}

static bool from_share(struct request *request, struct fields *f, const char *code,
		       struct sandbox_row *row)
{
	struct error err;

	if (!request_found(
		    request,
		    share_find(request->daemon->db, code, row->snapshot_id, &row->spec, &err),
		    "snapshot", "with that share code", &err))
		return false;
	refuse_fixed_fields(f);
	return read_the_rest(request, f, row, FROM_SHARE);
}

static void use_image(struct fields *f, const struct image_row *image, struct sandbox_spec *spec)
{
	uint64_t image_mib = image_row_disk_mib(image);

	memcpy(spec->image, image->name, sizeof(spec->image));
	memcpy(spec->image_id, image->id, sizeof(spec->image_id));
	json_decref(spec->image_config);
	spec->image_config =
		json_pack("{sO* sO* sO*}", "env", json_object_get(image->details, "env"), "user",
			  json_object_get(image->details, "user"), "workingDir",
			  json_object_get(image->details, "workingDir"));
	if (!spec->disk_mib)
		spec->disk_mib =
			MIN(MAX(DISK_MIB_DEFAULT, ALIGN_UP(image_mib + DISK_MIB_SPARE, 1024)),
			    DISK_MIB_MAX);
	if (spec->disk_mib < image_mib)
		fields_fail(f, "diskMib", "must be at least the %" PRIu64 " of the image",
			    image_mib);
}

static void check_against_host(struct fields *f, const struct sandbox_spec *spec)
{
	autofree char *kernel = xasprintf(PATH_KERNELS "/%s", spec->kernel);

	if (*spec->kernel && !f->failed && access(kernel, F_OK) < 0)
		fields_fail(f, "kernel",
			    "names none that is here; add it with 'sbx kernel import'");
	if (spec->memory_mib > host_memory_mib())
		fields_fail(f, "memoryMib", "exceeds the %" PRIu64 " that the host has",
			    host_memory_mib());
}

static bool from_image(struct request *request, struct fields *f, struct sandbox_row *row)
{
	const char *name = fields_string(f, "image", IMAGE_NAME_MAX) ?: BASE_IMAGE;
	autoimage struct image_row image = { 0 };
	struct error err;
	int found = image_find(request->daemon, request->account, name, &image, &err);

	if (found < 0) {
		answer_failure(request->exchange, &err);
		return false;
	}
	spec_init(&row->spec);
	spec_read_fixed(f, &row->spec);
	check_against_host(f, &row->spec);
	if (found)
		use_image(f, &image, &row->spec);
	else
		fields_fail(f, "image",
			    "names none that is here; add it with 'sbx image pull', 'import' or "
			    "'build'");
	return read_the_rest(request, f, row, FROM_IMAGE);
}

bool sandbox_from_json(struct request *request, json_t *body, struct sandbox_row *row)
{
	autojson json_t *object = body ? json_incref(body) : json_object();
	autosnapshot struct snapshot_row snapshot = { 0 };
	struct error err;
	struct fields f = fields_begin(object, &err);
	const char *from = fields_string(&f, "from", SHARE_CODE_MAX);

	if (!from)
		return from_image(request, &f, row);
	if (text_after(from, SHARE_PREFIX) &&
	    strlen(from) > strlen(SHARE_PREFIX) + MACHINE_ID_DIGITS)
		return from_share(request, &f, from, row);
	if (!request_find_snapshot(request, from, &snapshot))
		return false;
	memcpy(row->snapshot_id, snapshot.id, MACHINE_ID_SIZE);
	return sandbox_copy_from_json(request, &f, &snapshot.spec, row);
}

static json_t *address_to_json(struct cidr address)
{
	return address.family ? json_string(cidr_text(&address)) : json_null();
}

json_t *sandbox_addresses_to_json(struct daemon *daemon, const char *id)
{
	return json_pack("{so so}", "ipv4Address",
			 address_to_json(sandbox_ipv4_address(daemon, id)), "ipv6Address",
			 address_to_json(address_of_id(&daemon->host.net.facts, id)));
}

json_t *sandbox_to_json(struct daemon *daemon, const struct sandbox_row *row)
{
	const char *state = sandbox_transition(daemon, row->id) ?: sandbox_state_name(row->state);
	json_t *object = json_pack("{ss ss? ss so}", "id", row->id, "name", text_or_null(row->name),
				   "state", row->state == SANDBOX_CREATING ? "starting" : state,
				   "stateReason", json_from_text(text_or_null(row->state_reason)));

	json_object_update_new(object, spec_to_json(&row->spec));
	json_object_update_new(object, sandbox_addresses_to_json(daemon, row->id));
	json_object_set_new(object, "sshEndpoint", ssh_endpoint_to_json(daemon, row));
	json_object_set_new(object, "sshHostKey", ssh_host_key_to_json(row));
	json_object_update_new(object, json_pack("{ss? ss? so so so}", "parentId",
						 text_or_null(row->parent_id), "snapshotId",
						 text_or_null(row->snapshot_id), "createdAt",
						 json_from_time(row->created_ns), "expiresAt",
						 json_from_time(row->expires_ns), "walls",
						 walls_to_json(row->walls)));
	return object;
}

json_t *sandbox_describe(struct daemon *daemon, int64_t account, const char *id, struct error *err)
{
	const struct sandbox_row *at_hand = sandbox_row_at_hand(daemon, id);

	/* Reading a hundred forks' variables anew would hold up the loop. */
	if (at_hand)
		return sandbox_to_json(daemon, at_hand);

	autofinalize sqlite3_stmt *query = sandbox_rows_find(daemon->db, account, id, err);
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_next(query, &row, err);

	if (found == 0)
		*err = (struct error){ ECANCELED, SANDBOX_DELETED_MEANWHILE };
	return found > 0 ? sandbox_to_json(daemon, &row) : NULL;
}
