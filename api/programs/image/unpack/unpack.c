#include "api/programs/image/unpack/unpack.h"

#include "api/programs/image/ext4/disk.h"
#include "api/programs/image/ext4/layer.h"
#include "api/programs/image/ext4/volume.h"
#include "api/programs/image/formats/decoder.h"
#include "api/programs/image/unpack/bundle.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clone_file.h"
#include "lib/base/fdio.h"

#define TAR_HEADER_BYTES 512
#define TAR_CHECKSUM_AT 148
#define TAR_CHECKSUM_BYTES 8
#define LOG_BLOCK_SIZE_MAX 6

struct job {
	const struct unpack_files *files;
	const struct options *options;
	struct report *report;
	struct span source;
	struct span expanded; /* the source itself, unless that is compressed */
};

struct source_head {
	unsigned char start[SUPERBLOCK_OFFSET];
	struct ext2_super_block super;
};

static bool is_zero(const char *data, size_t len)
{
	return !len || (!data[0] && memcmp(data, data + 1, len - 1) == 0);
}

static int fail_write(const char *what, struct error *err)
{
	error_set(err, errno, "write %s", what);
	return error_remedy(err, REMEDY_SPACE);
}

/* Zeroes become holes, which matters to a compressed ext4 file. */
static int expand_source(struct job *job, struct error *err)
{
	int scratch = job->files->scratch;
	uint64_t size = 0;
	const void *data;
	ssize_t len;

	report_step(job->report, "reading the source");
	autodecoder struct decoder *decoder = decoder_open(&job->source, job->report, err);

	if (!decoder)
		return -1;
	job->expanded = job->source;
	if (decoder_is_plain(decoder))
		return 0;
	if (scratch < 0)
		return error_set(err, 0,
				 "the source is compressed; pass a scratch file as descriptor 5");
	for (; (len = decoder_read(decoder, &data, err)) > 0; size += len) {
		if ((uint64_t)len > job->options->max_bytes - size)
			return error_set(err, 0,
					 "the source expands past the size limit; " REMEDY_BYTES);
		if (!is_zero(data, len) && pwrite_full(scratch, data, len, size) < 0)
			return fail_write("the scratch file", err);
	}
	if (len < 0)
		return -1;
	if (ftruncate(scratch, size) < 0)
		return fail_write("the scratch file", err);
	job->expanded = (struct span){ .fd = scratch, .size = size };
	return 0;
}

/* By the checksum, as the oldest tar format has no magic. */
static bool is_tar_header(const unsigned char *header)
{
	char stated[TAR_CHECKSUM_BYTES + 1] = { 0 };
	unsigned long sum = 0;

	memcpy(stated, header + TAR_CHECKSUM_AT, TAR_CHECKSUM_BYTES);
	for (unsigned i = 0; i < TAR_HEADER_BYTES; i++)
		sum += i - TAR_CHECKSUM_AT < TAR_CHECKSUM_BYTES ? ' ' : header[i];
	return strtoul(stated, NULL, 8) == sum;
}

static json_t *describe(const char *kind, const struct digest *digest, json_t *settings,
			const struct disk_sizes *sizes)
{
	json_t *result = json_pack("{ss ss sI sI}", "kind", kind, "digest", digest->text,
				   "contentBytes", (json_int_t)sizes->content_bytes, "diskBytes",
				   (json_int_t)sizes->disk_bytes);

	json_object_update(result, settings);
	return result;
}

static json_t *describe_by_source(struct job *job, const char *kind, const struct disk_sizes *sizes,
				  struct error *err)
{
	autojson json_t *settings = oci_empty_settings();
	struct digest digest;

	report_step(job->report, "hashing the source");
	if (span_digest(&job->source, NULL, job->report, &digest, err) < 0)
		return NULL;
	return describe(kind, &digest, settings, sizes);
}

static uint64_t count_data(int fd)
{
	uint64_t bytes = 0;

	for (off_t start, end = 0; (start = lseek(fd, end, SEEK_DATA)) >= 0; bytes += end - start)
		if ((end = lseek(fd, start, SEEK_HOLE)) <= start)
			break;
	return bytes;
}

/* A guest may have written this filesystem, so nothing in it is read but its magic and size. */
static int copy_ext4(struct job *job, const struct ext2_super_block *super,
		     struct disk_sizes *sizes, struct error *err)
{
	uint64_t blocks = super->s_blocks_count, size = job->expanded.size;

	if (super->s_feature_incompat & EXT4_FEATURE_INCOMPAT_64BIT)
		blocks |= (uint64_t)super->s_blocks_count_hi << 32;
	if (!blocks || super->s_log_block_size > LOG_BLOCK_SIZE_MAX)
		return error_set(err, 0,
				 "the ext4 superblock states no valid size; " REMEDY_DAMAGED);
	if (blocks > size / (KIB << super->s_log_block_size))
		return error_set(err, 0,
				 "the file is shorter than its ext4 filesystem; " REMEDY_DAMAGED);
	if (size > job->options->max_bytes)
		return error_set(err, 0, "the ext4 file is over the size limit; " REMEDY_BYTES);
	if (clone_file(job->expanded.fd, job->files->result) < 0 || fsync(job->files->result) < 0)
		return fail_write("the result", err);
	*sizes = (struct disk_sizes){ count_data(job->files->result), size };
	return 0;
}

static int apply_archive(struct job *job, struct tree *tree, const struct tar_source *source,
			 uint64_t *content_left, struct error *err)
{
	autotar struct tar *tar = tar_open(source, job->report, err);

	return tar ? layer_apply(tree, tar, content_left, err) : -1;
}

static int write_disk(struct job *job, struct tree *tree, const struct tar_source *layers,
		      struct disk_sizes *sizes, struct error *err)
{
	if (!tree->root->child_count)
		return error_set(err, 0, "the image is empty; use one that holds files");
	return disk_write(job->files->result, tree, layers, job->report, sizes, err);
}

static json_t *unpack_bundle(struct job *job, struct bundle *bundle, enum bundle_kind kind,
			     struct error *err)
{
	autoimage struct oci_image *image = oci_image_new();
	autofree struct span *spans = xcalloc(LAYERS_MAX, sizeof(*spans));
	autofree struct tar_source *layers = xcalloc(LAYERS_MAX, sizeof(*layers));
	autotree struct tree tree = tree_new(job->options->max_entries);
	uint64_t bytes_left = job->options->max_bytes, content_left = bytes_left;
	struct disk_sizes sizes;

	if (bundle_read(bundle, kind, job->options->arch, image, spans, err) < 0)
		return NULL;
	for (size_t i = 0; i < image->layer_count; i++) {
		layers[i] = (struct tar_source){ spans[i], &image->diff_ids[i], &bytes_left };
		report_step(job->report, "reading layer %zu of %zu", i + 1, image->layer_count);
		if (apply_archive(job, &tree, &layers[i], &content_left, err) < 0) {
			error_prefix(err, "layer %zu", i + 1);
			return NULL;
		}
	}
	bytes_left = job->options->max_bytes;
	if (write_disk(job, &tree, layers, &sizes, err) < 0)
		return NULL;
	return describe(kind == BUNDLE_OCI ? "oci" : "docker", &image->config.digest,
			image->settings, &sizes);
}

/* The archive's own tree is either the image, or the place to look for the image's parts. */
static json_t *unpack_tar(struct job *job, struct error *err)
{
	autotree struct tree members = tree_new(job->options->max_entries);
	uint64_t bytes_left = job->options->max_bytes, content_left = bytes_left;
	struct tar_source archive = { .span = job->expanded, .bytes_left = &bytes_left };
	struct bundle bundle = { job->expanded.fd, &members, job->report };
	struct disk_sizes sizes;

	if (job->expanded.size > bytes_left) {
		error_set(err, 0, "the archive is over the size limit; " REMEDY_BYTES);
		return NULL;
	}
	report_step(job->report, "reading the archive");
	if (apply_archive(job, &members, &archive, &content_left, err) < 0)
		return NULL;

	enum bundle_kind kind = bundle_detect(&bundle);

	if (kind != BUNDLE_NONE)
		return unpack_bundle(job, &bundle, kind, err);
	bytes_left = job->options->max_bytes;
	if (write_disk(job, &members, &archive, &sizes, err) < 0)
		return NULL;
	return describe_by_source(job, "rootfs", &sizes, err);
}

json_t *unpack(const struct unpack_files *files, const struct options *options,
	       struct report *report, struct error *err)
{
	struct job job = { .files = files, .options = options, .report = report };
	struct source_head head = { 0 };
	struct disk_sizes sizes;

	job.source = (struct span){ .fd = files->source, .size = MAX(file_size(files->source), 0) };
	if (expand_source(&job, err) < 0 ||
	    span_read(&job.expanded, 0, &head, MIN(sizeof(head), job.expanded.size), err) < 0)
		return NULL;
	/* Tar first: a file in it could put ext4's two bytes of magic in the right place. */
	if (is_tar_header(head.start))
		return unpack_tar(&job, err);
	if (head.super.s_magic != EXT2_SUPER_MAGIC) {
		error_set(err, 0,
			  "the source is neither a tar archive nor an ext4 filesystem; give an "
			  "OCI layout, a docker save archive, a root tarball or a raw ext4 file, "
			  "plain "
			  "or compressed with gzip, zstd or xz");
		return NULL;
	}
	if (copy_ext4(&job, &head.super, &sizes, err) < 0)
		return NULL;
	return describe_by_source(&job, "ext4", &sizes, err);
}
