#include "api/front/e2b/snapshots.h"

#include "api/core/lifecycle/snapshots.h"
#include "api/front/e2b/handlers.h"
#include "api/front/e2b/paging.h"
#include "api/front/e2b/step.h"

#define NAMELESS "e2b"
#define SEPARATOR "--"
#define DIGITS 6

static char *name_of(const json_t *snapshot)
{
	const char *name = text_field(snapshot, "name");
	size_t len = strlen(name), added = strlen(SEPARATOR) + DIGITS;

	return xstrndup(name, len > added && text_after(name + len - added, SEPARATOR) ? len - added
										       : len);
}

static bool is_named(const json_t *snapshot, const char *wanted)
{
	autofree char *name = name_of(snapshot);

	return text_equal(text_field(snapshot, "id"), wanted) ||
	       (!text_equal(name, NAMELESS) && text_equal(name, wanted));
}

static json_t *describe(const json_t *snapshot)
{
	autofree char *name = name_of(snapshot);

	return json_pack("{sO s[s*]}", "snapshotID", given(snapshot, "id"), "names",
			 *name && !text_equal(name, NAMELESS) ? name : NULL);
}

json_t *snapshots_named(struct request *request, const char *name)
{
	autojson json_t *all = ask_all(request, "listSnapshots", json_object(), "snapshots");
	json_t *found = all ? json_array() : NULL, *snapshot;
	size_t i;

	/* The newest of a name counts, so a key with "ownOnly" must not supply that for others. */
	json_array_foreach(all, i, snapshot)
		if (*name && is_named(snapshot, name) &&
		    (text_equal(text_field(snapshot, "id"), name) ||
		     snapshots_has_mark(request->core, text_field(snapshot, "id"),
					request->caller.key.mark)))
			json_array_insert(found, 0, snapshot);
	return found;
}

void e2b_save_snapshot(struct request *request)
{
	char digits[DIGITS + 1];

	random_hex(digits, DIGITS);

	autojson json_t *snapshot =
		ask(request, "saveSnapshot", "{ss ss++}", "sandbox", request->in_path[0], "name",
		    given_text(request->input, "name") ?: NAMELESS, SEPARATOR, digits);

	if (snapshot)
		request_answer(request, 201, describe(snapshot));
}

void e2b_list_snapshots(struct request *request)
{
	autojson json_t *all = ask_all(
		request, "listSnapshots",
		json_pack("{sO*}", "sandboxId", given(request->query, "sandboxID")), "snapshots");
	const char *name = given_text(request->query, "name");
	autojson json_t *list = json_array();
	json_t *snapshot;
	size_t i;

	json_array_foreach(all, i, snapshot)
		if (given(snapshot, "name") && (!name || is_named(snapshot, name)))
			paging_add(list, text_field(snapshot, "createdAt"),
				   text_field(snapshot, "id"), describe(snapshot));
	if (all)
		paging_answer(request, list, true);
}
