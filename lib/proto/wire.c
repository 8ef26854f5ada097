#include "lib/proto/wire.h"

#include <string.h>

#include "lib/base/alloc.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are copied as they are");

struct frame_header {
	uint8_t version;
	uint8_t type;
	uint16_t zero;
	uint32_t len;
};

struct field_header {
	uint16_t tag;
	uint32_t len;
} __attribute__((packed));

size_t wire_begin(struct buffer *out, enum wire_type type)
{
	struct frame_header header = { .version = WIRE_VERSION, .type = type };

	buffer_append(out, &header, sizeof(header));
	return out->len - sizeof(header);
}

void wire_put(struct buffer *out, enum wire_tag tag, const void *data, size_t len)
{
	struct field_header header = { .tag = tag, .len = len };

	buffer_append(out, &header, sizeof(header));
	buffer_append(out, data, len);
}

void wire_put_text(struct buffer *out, enum wire_tag tag, const char *text)
{
	if (text)
		wire_put(out, tag, text, strlen(text));
}

void wire_put_number(struct buffer *out, enum wire_tag tag, uint64_t value)
{
	wire_put(out, tag, &value, sizeof(value));
}

void wire_end(struct buffer *out, size_t start)
{
	uint32_t len = out->len - start - sizeof(struct frame_header);

	memcpy(out->data + start + offsetof(struct frame_header, len), &len, sizeof(len));
}

void wire_put_bytes(struct buffer *out, const char *data, size_t len)
{
	for (size_t at = 0; at < len; at += WIRE_DATA_MAX) {
		size_t frame = wire_begin(out, WIRE_BYTES);

		wire_put(out, WIRE_TAG_DATA, data + at, MIN(len - at, WIRE_DATA_MAX));
		wire_end(out, frame);
	}
}

ssize_t wire_frame_size(const void *header, struct error *err)
{
	struct frame_header copy;

	memcpy(&copy, header, sizeof(copy));
	if (copy.version != WIRE_VERSION)
		return error_set(err, 0, "frame has wire version %u, but this side speaks %u",
				 copy.version, WIRE_VERSION);
	if (copy.len > WIRE_PAYLOAD_MAX)
		return error_set(err, 0, "frame of %u bytes exceeds the limit of 2 MiB", copy.len);
	return sizeof(copy) + copy.len;
}

/* Steps over one field. False at the end, or if the field runs past it. */
static bool step(const struct wire_frame *frame, size_t *cursor, uint16_t *tag,
		 struct wire_field *field)
{
	struct field_header header;

	if (frame->len - *cursor < sizeof(header))
		return false;
	memcpy(&header, frame->payload + *cursor, sizeof(header));
	if (header.len > frame->len - *cursor - sizeof(header))
		return false;
	*tag = header.tag;
	*field = (struct wire_field){ frame->payload + *cursor + sizeof(header), header.len };
	*cursor += sizeof(header) + header.len;
	return true;
}

ssize_t wire_parse(const void *data, size_t len, struct wire_frame *frame, struct error *err)
{
	struct wire_field field;
	size_t cursor = 0;
	uint16_t tag;

	if (len < WIRE_HEADER_SIZE)
		return 0;

	ssize_t size = wire_frame_size(data, err);

	if (size < 0)
		return -1;
	if (len < (size_t)size)
		return 0;
	*frame = (struct wire_frame){
		.type = ((const uint8_t *)data)[offsetof(struct frame_header, type)],
		.payload = (const char *)data + WIRE_HEADER_SIZE,
		.len = size - WIRE_HEADER_SIZE,
	};
	while (cursor < frame->len)
		if (!step(frame, &cursor, &tag, &field))
			return error_set(err, 0, "a field runs past the end of its frame");
	return size;
}

bool wire_next(const struct wire_frame *frame, enum wire_tag tag, size_t *cursor,
	       struct wire_field *field)
{
	uint16_t found;

	while (step(frame, cursor, &found, field))
		if (found == tag)
			return true;
	*field = (struct wire_field){ 0 };
	return false;
}

struct wire_field wire_get(const struct wire_frame *frame, enum wire_tag tag)
{
	struct wire_field field;
	size_t cursor = 0;

	wire_next(frame, tag, &cursor, &field);
	return field;
}

char *wire_get_text(const struct wire_frame *frame, enum wire_tag tag)
{
	struct wire_field field = wire_get(frame, tag);

	return field.data ? xstrndup(field.data, field.len) : NULL;
}

uint64_t wire_get_number(const struct wire_frame *frame, enum wire_tag tag)
{
	struct wire_field field = wire_get(frame, tag);
	uint64_t value = 0;

	if (field.len == sizeof(value))
		memcpy(&value, field.data, sizeof(value));
	return value;
}

bool wire_next_frame(const struct wire_frame *frame, enum wire_tag tag, size_t *cursor,
		     struct wire_frame *inner)
{
	struct wire_field field;
	struct error ignored;

	return wire_next(frame, tag, cursor, &field) &&
	       wire_parse(field.data, field.len, inner, &ignored) > 0;
}
