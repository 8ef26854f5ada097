/* The little of AML (ACPI 6.5, chapter 20) that describing fixed devices takes. */
#pragma once

#include "lib/base/buffer.h"

/* Each begin gives a position for aml_end, which fills in the length. */
size_t aml_begin_scope(struct buffer *aml, const char *name);
size_t aml_begin_device(struct buffer *aml, const char *name);
size_t aml_begin_method(struct buffer *aml, const char *name, uint8_t argument_count);
void aml_end(struct buffer *aml, size_t start);

/* Names are four characters. */
void aml_name_byte(struct buffer *aml, const char *name, uint8_t value);
void aml_name_string(struct buffer *aml, const char *name, const char *value);
void aml_name_package(struct buffer *aml, const char *name, const uint32_t *values, uint8_t count);
void aml_notify(struct buffer *aml, const char *device, uint8_t event);
/* Name (_CRS, ResourceTemplate () { ... }). It empties resources. */
void aml_current_resources(struct buffer *aml, struct buffer *resources);

/* Resource descriptors (section 6.4). */
void resource_ports(struct buffer *resources, uint16_t base, uint8_t count);
void resource_edge_interrupt(struct buffer *resources, uint32_t gsi);
void resource_memory(struct buffer *resources, uint32_t base, uint32_t size);
void resource_memory_window(struct buffer *resources, uint32_t base, uint32_t size);
void resource_bus_zero(struct buffer *resources);

/* Appends a little-endian integer of size bytes. */
void put_integer(struct buffer *out, uint64_t value, unsigned size);
void pad_to(struct buffer *out, size_t len);
/* The byte that brings the sum of these to zero. */
uint8_t checksum(const char *bytes, size_t len);
