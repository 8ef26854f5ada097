#include "api/core/guest/archive_filter.h"

#include <string.h>

/* A directory's content comes straight after it, so '/' ranks below any byte of a name. */
static unsigned rank(char byte)
{
	return !byte ? 0 : byte == '/' ? 1 : (uint8_t)byte + 1;
}

static bool may_follow(const struct archive_filter *filter, const char *name)
{
	const char *previous = buffer_text(&filter->previous);
	size_t shared = 0;

	while (name[shared] && name[shared] == previous[shared])
		shared++;
	if (rank(name[shared]) <= rank(previous[shared]))
		return false;
	if (name[shared] == '/' && !filter->previous_is_directory)
		return false;
	/* Only its last part may be new. */
	return !strchr(name + shared + 1, '/');
}

static int on_entry(struct tar_reader *reader, const struct tar_entry *entry, struct error *err)
{
	struct archive_filter *filter = container_of(reader, struct archive_filter, reader);

	if (filter->has_top ? !may_follow(filter, entry->name) : *entry->name)
		return error_set(err, 0, "\"%.300s\" is out of place", entry->name);
	if (entry->type == TAR_SPECIAL ||
	    (entry->type == TAR_HARD_LINK && !filter->allows_hard_links))
		return error_set(err, 0, "\"%.300s\" is of a type that was not asked for",
				 entry->name);
	filter->has_top = true;
	filter->in_file = entry->type == TAR_FILE;
	filter->file_size = entry->size;
	filter->previous_is_directory = entry->type == TAR_DIRECTORY;
	buffer_free(&filter->previous);
	buffer_append(&filter->previous, entry->name, strlen(entry->name));
	tar_put_header(&filter->out, entry);
	return 0;
}

static int on_data(struct tar_reader *reader, const char *data, size_t len, struct error *err)
{
	buffer_append(&container_of(reader, struct archive_filter, reader)->out, data, len);
	return 0;
}

static int on_file_end(struct tar_reader *reader, struct error *err)
{
	struct archive_filter *filter = container_of(reader, struct archive_filter, reader);

	tar_put_padding(&filter->out, filter->file_size);
	filter->in_file = false;
	return 0;
}

void archive_filter_init(struct archive_filter *filter, bool allows_hard_links)
{
	static const struct tar_reader_ops ops = { on_entry, on_data, on_file_end };

	*filter = (struct archive_filter){ .reader.ops = &ops,
					   .allows_hard_links = allows_hard_links };
}

void archive_filter_free(struct archive_filter *filter)
{
	tar_reader_free(&filter->reader);
	buffer_free(&filter->out);
	buffer_free(&filter->previous);
}
