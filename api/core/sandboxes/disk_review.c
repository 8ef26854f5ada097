#include "api/core/sandboxes/disk_review.h"

#include "api/model/secrets/account_secrets.h"
#include "api/store/environment_rows.h"
#include "lib/base/printable.h"

#define CHOICES_BYTES_MAX MIB
#define CHECK_MS 500

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct disk_review *review = context;

	if (review->call->core->stopping || review->call->is_answered)
		machine_kill(&review->errand.machine);
}

void disk_review_open(struct disk_review *review, struct call *call, const char *parent,
		      const char *id)
{
	struct node *node = call->core->node;

	*review = (struct disk_review){ .source = hold_take(node, parent, id),
					.call = call_keep(call),
					.timer = timer_new_repeating(on_timer, review, CHECK_MS) };
	review->search = (struct disk_search){ parent, review->source->name, &review->choices,
					       &review->telltales, json_array() };
	telltales_init(&review->telltales);
	errand_init(&review->errand, node);
}

bool disk_review_aim(struct disk_review *review, const struct sandbox_spec *original)
{
	struct call *call = review->call;
	struct error err;

	review->original = spec_copy(original);
	for_each_text(path, given(call->input, "leaveOut"))
		wire_put_text(&review->choices, WIRE_TAG_LEAVE_OUT, path);
	for_each_text(path, given(call->input, "keep"))
		wire_put_text(&review->choices, WIRE_TAG_KEEP, path);
	if (review->choices.len > CHOICES_BYTES_MAX)
		return call_refuse_field(
			call, "leaveOut",
			"and \"keep\" have over 1 MiB of paths; name folders instead");
	review->secrets = environment_rows_sealed(call->core->store, call->caller.account.serial,
						  caller_reach(&call->caller).environments, &err);
	return review->secrets || call_fail(call, &err);
}

int disk_review_prepare(struct disk_review *review, struct error *err)
{
	return account_secrets_to_telltales(review->secrets, &review->original, &review->telltales,
					    err);
}

void disk_review_fail(struct disk_review *review, const char *refusal, const struct error *failure)
{
	const json_t *finds = review->search.finds;
	autobuffer struct buffer message = { 0 };
	autojson json_t *paths = json_array();

	if (!json_array_size(finds)) {
		call_fail(review->call, failure);
		return;
	}
	buffer_printf(&message,
		      "%s; name each of these, or a folder above it, with \"leaveOut\" or \"keep\" "
		      "(--leave-out or --keep):",
		      refusal);
	for (size_t i = 0; i < MIN(json_array_size(finds), TELLTALE_FINDS_MAX); i++) {
		json_t *find = json_array_get(finds, i);
		autofree char *path = printable_text(text_field(find, "path"));
		autofree char *what = printable_text(text_field(find, "what"));

		buffer_printf(&message, "\n  %s holds %s", path, what);
		json_array_append(paths, json_object_get(find, "path"));
	}
	buffer_printf(&message,
		      "%s\nA variable that is no secret can be set again with \"secret\": false "
		      "(--not-secret).",
		      json_array_size(finds) > TELLTALE_FINDS_MAX ? "\n  and more" : "");
	call_fail_with(review->call,
		       &(struct failure){ FAULT_CONFLICT, message.data, .paths = paths });
}

void disk_review_close(struct disk_review *review)
{
	hold_release(&review->source);
	event_free(review->timer);
	json_decref(review->secrets);
	json_decref(review->search.finds);
	buffer_free(&review->choices);
	telltales_free(&review->telltales);
	spec_free(&review->original);
	errand_free(&review->errand);
	call_release(review->call);
}
