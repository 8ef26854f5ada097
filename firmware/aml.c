#include "firmware/aml.h"

#include <string.h>

enum {
	OP_NAME = 0x08,
	OP_BYTE = 0x0a,
	OP_WORD = 0x0b,
	OP_DWORD = 0x0c,
	OP_STRING = 0x0d,
	OP_SCOPE = 0x10,
	OP_BUFFER = 0x11,
	OP_PACKAGE = 0x12,
	OP_METHOD = 0x14,
	OP_NOTIFY = 0x86,
	OP_DEVICE = 0x825b,
};

void put_integer(struct buffer *out, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++)
		buffer_append(out, &(uint8_t){ value >> (8 * i) }, 1);
}

/* Every length takes the three-byte form, so nothing has to move once it is known. */
static size_t begin_length(struct buffer *aml)
{
	put_integer(aml, 0, 3);
	return aml->len - 3;
}

void aml_end(struct buffer *aml, size_t start)
{
	size_t len = aml->len - start;

	aml->data[start] = 2 << 6 | (len & 15);
	aml->data[start + 1] = len >> 4;
	aml->data[start + 2] = len >> 12;
}

static size_t begin_named(struct buffer *aml, unsigned opcode, const char *name)
{
	put_integer(aml, opcode, opcode > 0xff ? 2 : 1);

	size_t start = begin_length(aml);

	buffer_append(aml, name, strlen(name));
	return start;
}

size_t aml_begin_scope(struct buffer *aml, const char *name)
{
	return begin_named(aml, OP_SCOPE, name);
}

size_t aml_begin_device(struct buffer *aml, const char *name)
{
	return begin_named(aml, OP_DEVICE, name);
}

size_t aml_begin_method(struct buffer *aml, const char *name, uint8_t argument_count)
{
	size_t start = begin_named(aml, OP_METHOD, name);

	put_integer(aml, argument_count, 1);
	return start;
}

void aml_notify(struct buffer *aml, const char *device, uint8_t event)
{
	put_integer(aml, OP_NOTIFY, 1);
	buffer_append(aml, device, 4);
	put_integer(aml, OP_BYTE, 1);
	put_integer(aml, event, 1);
}

static void put_name(struct buffer *aml, const char *name, uint8_t value_opcode)
{
	put_integer(aml, OP_NAME, 1);
	buffer_append(aml, name, 4);
	put_integer(aml, value_opcode, 1);
}

void aml_name_byte(struct buffer *aml, const char *name, uint8_t value)
{
	put_name(aml, name, OP_BYTE);
	put_integer(aml, value, 1);
}

void aml_name_string(struct buffer *aml, const char *name, const char *value)
{
	put_name(aml, name, OP_STRING);
	buffer_append(aml, value, strlen(value) + 1);
}

void aml_name_package(struct buffer *aml, const char *name, const uint32_t *values, uint8_t count)
{
	put_name(aml, name, OP_PACKAGE);

	size_t start = begin_length(aml);

	put_integer(aml, count, 1);
	for (unsigned i = 0; i < count; i++) {
		put_integer(aml, OP_DWORD, 1);
		put_integer(aml, values[i], 4);
	}
	aml_end(aml, start);
}

void aml_current_resources(struct buffer *aml, struct buffer *resources)
{
	put_integer(resources, 0x79, 2); /* the end tag, with no checksum */
	put_name(aml, "_CRS", OP_BUFFER);

	size_t start = begin_length(aml);

	put_integer(aml, OP_WORD, 1);
	put_integer(aml, resources->len, 2);
	buffer_append(aml, resources->data, resources->len);
	aml_end(aml, start);
	buffer_free(resources);
}

void resource_ports(struct buffer *resources, uint16_t base, uint8_t count)
{
	put_integer(resources, 0x47, 1);
	put_integer(resources, 1, 1); /* decodes 16 bits */
	put_integer(resources, base, 2);
	put_integer(resources, base, 2);
	put_integer(resources, 1, 1); /* alignment */
	put_integer(resources, count, 1);
}

static void begin_large_resource(struct buffer *resources, uint8_t tag, uint16_t len)
{
	put_integer(resources, tag, 1);
	put_integer(resources, len, 2);
}

void resource_edge_interrupt(struct buffer *resources, uint32_t gsi)
{
	begin_large_resource(resources, 0x89, 6);
	put_integer(resources, 3, 1); /* consumer, edge, active high, exclusive */
	put_integer(resources, 1, 1);
	put_integer(resources, gsi, 4);
}

void resource_memory(struct buffer *resources, uint32_t base, uint32_t size)
{
	begin_large_resource(resources, 0x86, 9);
	put_integer(resources, 1, 1); /* writable */
	put_integer(resources, base, 4);
	put_integer(resources, size, 4);
}

static void put_window(struct buffer *resources, uint8_t type, uint8_t type_flags, uint32_t base,
		       uint32_t size, unsigned width)
{
	begin_large_resource(resources, width == 2 ? 0x88 : 0x87, 3 + 5 * width);
	put_integer(resources, type, 1);
	put_integer(resources, 0x0c, 1); /* producer, with both ends fixed */
	put_integer(resources, type_flags, 1);
	put_integer(resources, 0, width); /* granularity */
	put_integer(resources, base, width);
	put_integer(resources, base + size - 1, width);
	put_integer(resources, 0, width); /* translation */
	put_integer(resources, size, width);
}

void resource_memory_window(struct buffer *resources, uint32_t base, uint32_t size)
{
	put_window(resources, 0, 1 /* writable, uncached */, base, size, 4);
}

void resource_bus_zero(struct buffer *resources)
{
	put_window(resources, 2, 0, 0, 1, 2);
}

void pad_to(struct buffer *out, size_t len)
{
	while (out->len < len)
		put_integer(out, 0, 1);
}

uint8_t checksum(const char *bytes, size_t len)
{
	uint8_t sum = 0;

	for (size_t i = 0; i < len; i++)
		sum += bytes[i];
	return -sum;
}
