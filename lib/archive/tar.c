#include "lib/archive/tar.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define EXTENSION_MAX (256 * KIB)
#define FAILURE_KEY "SANDBOXER.error"

enum {
	CHARACTER_DEVICE = '3',
	BLOCK_DEVICE = '4',
	GNU_LONG_NAME = 'L',
	GNU_LONG_TARGET = 'K',
	PAX_NEXT = 'x',
	PAX_GLOBAL = 'g',
};

struct header {
	char name[100], mode[8], uid[8], gid[8], size[12], modified[12], checksum[8];
	char type, target[100], magic[8], user[32], group[32], major[8], minor[8];
	char prefix[155], unused[12];
};

_Static_assert(sizeof(struct header) == TAR_BLOCK, "a header is one block");

static const char zeroes[TAR_BLOCK];

static unsigned checksum_of(struct header header)
{
	unsigned sum = 0;

	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	return sum;
}

/* Octal where it fits, else GNU's base 256. */
static void put_number(char *field, size_t size, uint64_t value)
{
	if (value >> 3 * (size - 1)) {
		for (size_t i = size - 1; i > 0; i--, value >>= 8)
			field[i] = value & 0xff;
		field[0] = (char)0x80;
		return;
	}
	for (size_t i = size - 1; i > 0; i--, value >>= 3)
		field[i - 1] = '0' + (value & 7);
}

static void put_exact(struct header *header, const struct stat *st)
{
	put_number(header->mode, sizeof(header->mode), st->st_mode & ALLPERMS);
	put_number(header->uid, sizeof(header->uid), st->st_uid);
	put_number(header->gid, sizeof(header->gid), st->st_gid);
	if (header->type != TAR_SPECIAL || S_ISFIFO(st->st_mode))
		return;
	header->type = S_ISCHR(st->st_mode) ? CHARACTER_DEVICE : BLOCK_DEVICE;
	put_number(header->major, sizeof(header->major), major(st->st_rdev));
	put_number(header->minor, sizeof(header->minor), minor(st->st_rdev));
}

static void put_block(struct buffer *out, char type, const struct tar_entry *entry)
{
	struct header header = { .type = type, .magic = "ustar  " };
	const char *target = entry->target ?: "";

	memcpy(header.name, entry->name, strnlen(entry->name, sizeof(header.name)));
	memcpy(header.target, target, strnlen(target, sizeof(header.target)));
	put_number(header.mode, sizeof(header.mode), entry->mode & TAR_MODE_BITS);
	put_number(header.uid, sizeof(header.uid), 0);
	put_number(header.gid, sizeof(header.gid), 0);
	put_number(header.size, sizeof(header.size), entry->size);
	put_number(header.modified, sizeof(header.modified), entry->modified_s);
	if (entry->exact)
		put_exact(&header, entry->exact);
	put_number(header.checksum, sizeof(header.checksum), checksum_of(header));
	buffer_append(out, &header, sizeof(header));
}

static void put_extension(struct buffer *out, char type, const char *body, size_t len)
{
	put_block(out, type, &(struct tar_entry){ .name = "././@LongLink", .size = len });
	buffer_append(out, body, len);
	tar_put_padding(out, len);
}

void tar_put_header(struct buffer *out, const struct tar_entry *entry)
{
	autofree char *name = xasprintf("%s%s", *entry->name ? entry->name : ".",
					entry->type == TAR_DIRECTORY ? "/" : "");
	struct tar_entry written = *entry;

	written.name = name;
	if (entry->target && strlen(entry->target) >= sizeof((struct header){ 0 }.target))
		put_extension(out, GNU_LONG_TARGET, entry->target, strlen(entry->target) + 1);
	if (strlen(name) >= sizeof((struct header){ 0 }.name))
		put_extension(out, GNU_LONG_NAME, name, strlen(name) + 1);
	put_block(out, entry->type, &written);
}

void tar_put_padding(struct buffer *out, uint64_t size)
{
	buffer_append(out, zeroes, -size % TAR_BLOCK);
}

void tar_put_end(struct buffer *out)
{
	buffer_append(out, zeroes, TAR_BLOCK);
	buffer_append(out, zeroes, TAR_BLOCK);
}

void tar_add_attribute(struct buffer *records, const char *name, const char *value, size_t len)
{
	size_t rest = strlen(" SCHILY.xattr.=\n") + strlen(name) + len, size = rest;

	/* The length counts its own digits. */
	for (int round = 0; round < 2; round++)
		size = rest + snprintf(NULL, 0, "%zu", size);
	buffer_printf(records, "%zu SCHILY.xattr.%s=", size, name);
	buffer_append(records, value, len);
	buffer_append(records, "\n", 1);
}

void tar_put_records(struct buffer *out, const struct buffer *records)
{
	if (records->len)
		put_extension(out, PAX_NEXT, records->data, records->len);
}

void tar_put_failure(struct buffer *out, const char *message)
{
	/* A record's length counts its own digits, so a fixed size saves solving for it. */
	char record[1000 + 1];
	int len = snprintf(record, sizeof(record), "1000 " FAILURE_KEY "=%-978.978s\n", message);

	put_extension(out, PAX_GLOBAL, record, len);
}

static bool get_number(const char *field, size_t size, uint64_t *value)
{
	size_t at = 0;

	*value = 0;
	if ((uint8_t)field[0] == 0x80) {
		for (at = 1; at < size && !(*value >> 55); at++)
			*value = *value << 8 | (uint8_t)field[at];
		return at == size;
	}
	while (at < size && field[at] == ' ')
		at++;
	for (; at < size && field[at] >= '0' && field[at] <= '7'; at++)
		*value = *value << 3 | (field[at] - '0');
	return at == size || field[at] == ' ' || !field[at];
}

static int tidy_name(const char *name, struct buffer *tidy, struct error *err)
{
	for (const char *part = name; *part; part += strspn(part, "/")) {
		size_t len = strcspn(part, "/");

		if (!len || (len == 2 && text_after(part, "..")))
			return error_set(err, 0, "the archive's name \"%.300s\" leads out of it",
					 name);
		if (len > 1 || *part != '.')
			buffer_printf(tidy, "%s%.*s", tidy->len ? "/" : "", (int)len, part);
		part += len;
	}
	if (tidy->len > TAR_NAME_MAX)
		return error_set(err, 0, "a name in the archive exceeds %d bytes", TAR_NAME_MAX);
	return 0;
}

static void replace_text(struct buffer *text, const char *value)
{
	buffer_free(text);
	buffer_append(text, value, strlen(value));
}

static int take_pax_record(struct tar_reader *reader, const char *record, struct error *err)
{
	const char *value;

	if ((value = text_after(record, FAILURE_KEY "="))) {
		int len = strlen(value);

		while (len && value[len - 1] == ' ')
			len--;
		return error_set(err, 0, "%.*s", len, value);
	}
	if (text_after(record, "GNU.sparse."))
		return error_set(err, 0, "the archive has a sparse file; make it without --sparse");
	if (reader->body_type == PAX_GLOBAL)
		return 0;
	if ((value = text_after(record, "path=")))
		replace_text(&reader->name, value);
	if ((value = text_after(record, "linkpath=")))
		replace_text(&reader->target, value);
	if ((value = text_after(record, "size=")) &&
	    !(reader->has_size = text_to_number(value, INT64_MAX, &reader->size)))
		return error_set(err, 0, "the archive has a size that is not a number");
	return 0;
}

/* Each record is "LENGTH KEY=VALUE\n". */
static int take_pax_records(struct tar_reader *reader, struct error *err)
{
	for (struct buffer *records = &reader->collected; records->len;) {
		char *space;
		size_t len = strtoul(records->data, &space, 10);

		if (*space != ' ' || len > records->len ||
		    len < (size_t)(space - records->data) + 2)
			return error_set(err, 0, "the archive has a damaged pax header");
		records->data[len - 1] = '\0';
		if (take_pax_record(reader, space + 1, err) < 0)
			return -1;
		buffer_consume(records, len);
	}
	return 0;
}

static int end_body(struct tar_reader *reader, struct error *err)
{
	if (reader->body_type == TAR_FILE)
		return reader->ops->on_file_end(reader, err);
	if (reader->body_type == PAX_NEXT || reader->body_type == PAX_GLOBAL)
		return take_pax_records(reader, err);
	replace_text(reader->body_type == GNU_LONG_NAME ? &reader->name : &reader->target,
		     buffer_text(&reader->collected));
	buffer_consume(&reader->collected, reader->collected.len);
	return 0;
}

static int begin_body(struct tar_reader *reader, char type, uint64_t size, struct error *err)
{
	if (type != TAR_FILE && size > EXTENSION_MAX)
		return error_set(err, 0, "the archive has an extended header of over 256 KiB");
	reader->body_type = type;
	reader->body_left = size;
	reader->padding_left = -size % TAR_BLOCK;
	return size ? 0 : end_body(reader, err);
}

static int classify(char flag, struct tar_entry *entry, struct error *err)
{
	if (!flag || flag == '7')
		entry->type = TAR_FILE;
	else if (flag == '3' || flag == '4')
		entry->type = TAR_SPECIAL;
	else if (flag >= '0' && flag <= '6')
		entry->type = (uint8_t)flag;
	else
		return error_set(err, 0, "the archive has an entry of the unsupported type %#x",
				 (uint8_t)flag);
	return 0;
}

static int take_entry(struct tar_reader *reader, const struct header *header,
		      struct tar_entry *entry, struct error *err)
{
	autobuffer struct buffer name = reader->name, target = reader->target;
	autobuffer struct buffer tidy = { 0 }, tidy_target = { 0 };
	bool has_prefix = memcmp(header->magic, "ustar", 6) == 0 && *header->prefix;

	reader->name = reader->target = (struct buffer){ 0 };
	if (!name.len)
		buffer_printf(&name, "%.155s%s%.100s", has_prefix ? header->prefix : "",
			      has_prefix ? "/" : "", header->name);
	if (!target.len)
		buffer_printf(&target, "%.100s", header->target);
	if (classify(header->type, entry, err) < 0 ||
	    tidy_name(buffer_text(&name), &tidy, err) < 0 ||
	    (entry->type == TAR_HARD_LINK &&
	     tidy_name(buffer_text(&target), &tidy_target, err) < 0))
		return -1;
	entry->name = buffer_text(&tidy);
	if (entry->type == TAR_HARD_LINK || entry->type == TAR_SYMLINK)
		entry->target = buffer_text(entry->type == TAR_SYMLINK ? &target : &tidy_target);
	if ((!tidy.len && entry->type != TAR_DIRECTORY) ||
	    (entry->target && (!*entry->target || strlen(entry->target) > TAR_NAME_MAX)))
		return error_set(err, 0, "the archive has an entry with no usable name or target");
	if (reader->has_size)
		entry->size = reader->size;
	if (entry->type != TAR_FILE)
		entry->size = 0;
	reader->has_size = false;
	if (reader->ops->on_entry(reader, entry, err) < 0)
		return -1;
	return entry->type == TAR_FILE ? begin_body(reader, TAR_FILE, entry->size, err) : 0;
}

static int take_header(struct tar_reader *reader, struct error *err)
{
	struct tar_entry entry = { 0 };
	uint64_t checksum, mode;
	struct header header;

	memcpy(&header, reader->collected.data, sizeof(header));
	buffer_consume(&reader->collected, sizeof(header));
	reader->ended = memcmp(&header, zeroes, sizeof(header)) == 0;
	if (reader->ended)
		return 0;
	if (!get_number(header.checksum, sizeof(header.checksum), &checksum) ||
	    checksum != checksum_of(header) ||
	    !get_number(header.size, sizeof(header.size), &entry.size) ||
	    !get_number(header.mode, sizeof(header.mode), &mode))
		return error_set(err, 0, "the archive is damaged, or is not an uncompressed tar");
	if (!get_number(header.modified, sizeof(header.modified), &entry.modified_s))
		entry.modified_s = 0; /* before 1970 */
	entry.mode = mode & TAR_MODE_BITS;
	if (header.type == GNU_LONG_NAME || header.type == GNU_LONG_TARGET ||
	    header.type == PAX_NEXT || header.type == PAX_GLOBAL)
		return begin_body(reader, header.type, entry.size, err);
	return take_entry(reader, &header, &entry, err);
}

static int take_body(struct tar_reader *reader, const char *data, size_t len, struct error *err)
{
	if (reader->body_type != TAR_FILE)
		buffer_append(&reader->collected, data, len);
	else if (reader->ops->on_data(reader, data, len, err) < 0)
		return -1;
	reader->body_left -= len;
	return reader->body_left ? 0 : end_body(reader, err);
}

int tar_read(struct tar_reader *reader, const char *data, size_t len, struct error *err)
{
	for (size_t used; len && !reader->ended; data += used, len -= used) {
		if (reader->body_left) {
			used = MIN(len, reader->body_left);
			if (take_body(reader, data, used, err) < 0)
				return -1;
		} else if (reader->padding_left) {
			used = MIN(len, reader->padding_left);
			reader->padding_left -= used;
		} else {
			used = MIN(len, TAR_BLOCK - reader->collected.len);
			buffer_append(&reader->collected, data, used);
			if (reader->collected.len == TAR_BLOCK && take_header(reader, err) < 0)
				return -1;
		}
	}
	return 0;
}

int tar_reader_finish(const struct tar_reader *reader, struct error *err)
{
	if (!reader->ended)
		return error_set(err, 0, "the archive is cut short, or is not an uncompressed tar");
	return 0;
}

void tar_reader_free(struct tar_reader *reader)
{
	buffer_free(&reader->collected);
	buffer_free(&reader->name);
	buffer_free(&reader->target);
}
