/* An image as an OCI archive. An errand packs it into a file, which is then sent a piece at a time.
 */
#include "api/core/copies.h"
#include "api/core/images/images.h"
#include "api/core/sandboxes/disk_review.h"
#include "api/model/paths.h"

#define ARCHIVE_TYPE "application/x-tar"
#define EXPORTS_AT_ONCE 4 /* of one account, since each takes space until it is read */
#define PIECE_SIZE MIB

struct export
{
	struct job job;
	struct disk_review review;
	json_t *settings;
	int archive_fd;
	uint64_t offset;
	struct buffer piece;
	bool is_busy;
};

static int pack(struct job *job, struct error *err)
{
	struct export *export = container_of(job, struct export, job);
	struct disk_review *review = &export->review;

	export->archive_fd =
		errand_archive(&review->errand, &review->search, export->settings, err);
	return export->archive_fd < 0 ? error_prefix(err, "pack the image") : 0;
}

static int read_piece(struct job *job, struct error *err)
{
	struct export *export = container_of(job, struct export, job);
	ssize_t len = pread(export->archive_fd, buffer_reserve(&export->piece, PIECE_SIZE),
			    PIECE_SIZE, export->offset);

	if (len < 0)
		return error_set(err, errno, "read the image's archive");
	buffer_commit(&export->piece, len);
	export->offset += len;
	return 0;
}

/* Freeing a large file takes time. */
static int close_archive(struct job *job, struct error *err)
{
	close_fd(&container_of(job, struct export, job)->archive_fd);
	return 0;
}

static void on_closed(struct job *job, const struct error *failure)
{
	autofree struct export *export = container_of(job, struct export, job);

	json_decref(export->settings);
	buffer_free(&export->piece);
	disk_review_close(&export->review);
}

static void on_read(struct job *job, const struct error *failure);

static void go_on(struct call *call)
{
	struct export *export = call->context;

	if (export->is_busy || (!call->is_answered && call_is_congested(call)))
		return;
	export->is_busy = true;
	export->job = call->is_answered ? (struct job){ close_archive, .done = on_closed }
					: (struct job){ read_piece, .done = on_read };
	job_start(&export->job);
}

static void on_read(struct job *job, const struct error *failure)
{
	struct export *export = container_of(job, struct export, job);
	struct call *call = export->review.call;

	if (failure)
		call_fail(call, failure);
	else if (export->piece.len)
		call_write(call, ARCHIVE_TYPE, export->piece.data, export->piece.len);
	else
		call_end(call);
	buffer_consume(&export->piece, export->piece.len);
	export->is_busy = false;
	go_on(call);
}

static void on_packed(struct job *job, const struct error *failure)
{
	struct export *export = container_of(job, struct export, job);
	struct call *call = export->review.call;

	call->core->importing--;
	if (failure)
		call_fail(call, failure);
	export->is_busy = false;
	go_on(call);
}

void op_export_image(struct call *call)
{
	static const struct call_hooks hooks = { .on_drained = go_on, .on_abandoned = go_on };
	autoimage struct image_row image = { 0 };
	struct error err;

	if (!image_find_named(call, &image) || !image_has_room(call) ||
	    !copies_provide_for_call(call, PATH_IMAGES, image.id, COPY_TO_READ))
		return;
	if (call_require_few_alike(call, EXPORTS_AT_ONCE, &err) < 0) {
		call_fail(call, &err);
		return;
	}

	struct export *export = call->context = xcalloc(1, sizeof(*export));

	*export = (struct export){ { pack, .done = on_packed },
				   .settings = image_settings(image.details),
				   .archive_fd = -1,
				   .is_busy = true };
	disk_review_open(&export->review, call, PATH_IMAGES, image.id);
	call->hooks = &hooks;
	call->core->importing++;
	job_start(&export->job);
}
