/* An image of a sandbox's disk. An errand packs a copy of that, and it enters as any other archive.
 */
#include "api/core/find.h"
#include "api/core/images/images.h"
#include "api/core/lifecycle/sandbox.h"
#include "api/core/sandboxes/disk_review.h"
#include "api/core/upkeep/janitor.h"
#include "api/model/paths.h"

struct commit {
	struct job job;
	struct waiter for_disk;
	struct disk_review review;
	struct image_row row;
	struct program_watch watch;
};

static int work(struct job *job, struct error *err)
{
	struct commit *commit = container_of(job, struct commit, job);
	struct disk_review *review = &commit->review;
	const json_t *settings = review->original.image_config;
	struct image_source source = { .archive_fd = -1 };

	if (disk_review_prepare(review, err) < 0 ||
	    (source.archive_fd = errand_archive(&review->errand, &review->search, settings, err)) <
		    0)
		return error_prefix(err, "pack the sandbox's disk");
	commit->row.details =
		image_make(review->call->core->node, commit->row.id, &source, &commit->watch, err);
	if (!commit->row.details)
		return -1;
	return json_object_update_new(
		commit->row.details,
		json_pick(settings, (const char *const[]){ "start", "ready", NULL }));
}

static void finish(struct commit *commit, const struct error *failure)
{
	struct call *call = commit->review.call;

	call->core->importing--;
	if (failure)
		disk_review_fail(&commit->review, "no image was made", failure);
	else if (call->is_answered)
		image_remove_files(call->core, commit->row.id);
	else
		image_keep(call, &commit->row);
	image_row_free(&commit->row);
	free(commit->watch.progress);
	disk_review_close(&commit->review);
	free(commit);
}

static void on_done(struct job *job, const struct error *failure)
{
	finish(container_of(job, struct commit, job), failure);
}

static void on_disk_copied(struct waiter *waiter, const struct error *failure)
{
	struct commit *commit = container_of(waiter, struct commit, for_disk);

	if (failure) {
		finish(commit, failure);
		return;
	}
	call_progress(commit->review.call, "packing the sandbox's files");
	job_start(&commit->job);
}

static void begin(struct call *call, struct sandbox_row *sandbox)
{
	struct commit *commit = xcalloc(1, sizeof(*commit));
	struct order order = { .kind = ORDER_COPY_DISK };

	*commit = (struct commit){ { work, .done = on_done },
				   { .on_done = on_disk_copied },
				   .row = image_new_row(call, text_field(call->input, "name")) };
	random_hex(order.snapshot_id, MACHINE_ID_DIGITS);
	disk_review_open(&commit->review, call, PATH_SNAPSHOTS, order.snapshot_id);
	call->core->importing++;
	if (disk_review_aim(&commit->review, &sandbox->spec))
		sandbox_order(call->core, sandbox, &order, &commit->for_disk);
	else
		finish(commit, NULL);
}

void op_commit_sandbox(struct call *call)
{
	const struct account_row *account = &call->caller.account;
	autorow struct sandbox_row sandbox = { 0 };

	if (!image_admit(call, text_field(call->input, "name")) ||
	    !find_lasting_sandbox(call, &sandbox))
		return;
	if (account->zero_retention || account->snapshots_off || sandbox.spec.snapshots_off)
		call_refuse(call, FAULT_CONFLICT,
			    "%s, so no copy of its disk is kept; build the image from a Dockerfile",
			    account->zero_retention ? "the account has zero data retention"
						    : "snapshots are off for this sandbox");
	else
		begin(call, &sandbox);
}
