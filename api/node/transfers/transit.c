/* This node's copies of folders, and the place where they are while they come or go. */
#include "api/node/transfers/transit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "api/node/disks/storage.h"
#include "api/node/parts.h"

int transit_begin(struct transfer *transfer, struct error *err)
{
	random_hex(transfer->transit, MACHINE_ID_DIGITS);
	return storage_create_folder(PATH_TRANSIT, transfer->transit, err);
}

void transfer_end(struct transfer *transfer)
{
	if (*transfer->transit)
		storage_remove_folder(PATH_TRANSIT, transfer->transit);
	json_decrefp(&transfer->files);
	json_decrefp(&transfer->objects);
}

bool transit_may_link(const char *name)
{
	return text_after(name, FILE_MEMORY ".") || text_equal(name, FILE_MODULES) ||
	       text_equal(name, FILE_KERNEL);
}

static void tidy_one(void *is_start, const char *name)
{
	autofree char *path = xasprintf(PATH_TRANSIT "/%s", name);
	struct stat st;

	if (stat(path, &st) < 0)
		return;
	if (S_ISREG(st.st_mode) && st.st_nlink == 1)
		unlink(path);
	else if (S_ISDIR(st.st_mode) && *(bool *)is_start)
		storage_remove_folder(PATH_TRANSIT, name);
}

/* One with none would pass for being made, and so outlast its deletion. */
static void give_version(void *context, const char *id)
{
	if (is_machine_id(id) && folder_version(PATH_IMAGES, id) == NO_VERSION)
		folder_set_version(PATH_IMAGES, id, 0);
}

void transit_tidy(bool is_start)
{
	storage_list(PATH_TRANSIT, tidy_one, &is_start);
	if (is_start)
		storage_list(PATH_IMAGES, give_version, NULL);
}

int64_t folder_version(const char *parent, const char *id)
{
	autoclose int folder = storage_open_folder(parent, id, &(struct error){ 0 });

	if (folder < 0)
		return NO_FOLDER;

	autofree char *text = read_line_at(folder, FILE_VERSION);
	uint64_t version;

	return text && text_to_number(text, INT64_MAX, &version) ? (int64_t)version : NO_VERSION;
}

/* If this is lost, the folder is only compared with the bucket once more. */
void folder_set_version(const char *parent, const char *id, int64_t version)
{
	autoclose int folder = storage_open_folder(parent, id, &(struct error){ 0 });
	autofree char *text = xasprintf("%" PRId64 "\n", version);

	if (folder >= 0)
		replace_file_at(folder, FILE_VERSION, text, strlen(text), 0600);
}

struct listing {
	const char *parent;
	json_t **all;
	size_t count;
};

static void add_folder(void *context, const char *id)
{
	struct listing *listing = context;
	autofree char *path = xasprintf("%s/%s/" FILE_DISK, listing->parent, id);
	struct stat st = { 0 };

	if (!is_machine_id(id))
		return;
	stat(path, &st);
	listing->all = xrealloc(listing->all, (listing->count + 1) * sizeof(json_t *));
	listing->all[listing->count++] =
		json_pack("{ss ss sI sI}", "parent", listing->parent, "id", id, "version",
			  (json_int_t)folder_version(listing->parent, id), "used",
			  (json_int_t)MAX(st.st_atime, st.st_mtime));
}

static int by_use(const void *a, const void *b)
{
	long long first = number_field(*(json_t *const *)a, "used"),
		  second = number_field(*(json_t *const *)b, "used");

	return (first > second) - (first < second);
}

json_t *folders_list(void)
{
	static const char *const parents[] = { PATH_SANDBOXES, PATH_SNAPSHOTS, PATH_IMAGES,
					       PATH_VOLUMES };
	struct listing listing = { 0 };
	json_t *folders = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		listing.parent = parents[i];
		storage_list(parents[i], add_folder, &listing);
	}
	if (listing.count)
		qsort(listing.all, listing.count, sizeof(json_t *), by_use);
	for (size_t i = 0; i < listing.count; i++)
		json_array_append_new(folders, listing.all[i]);
	free(listing.all);
	return folders;
}

void folder_discard(struct node *node, const char *parent, const char *id)
{
	char name[MACHINE_ID_SIZE];

	random_hex(name, MACHINE_ID_DIGITS);

	autofree char *old = xasprintf("%s/%s", parent, id),
		      *new = xasprintf(PATH_TRANSIT "/%s", name);

	if (rename(old, new) == 0)
		hold_remove_when_free(node, PATH_TRANSIT, name);
}
