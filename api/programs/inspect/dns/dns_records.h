/* The records of a DNS answer, as JSON. */
#pragma once

#include "lib/base/fields.h"

/* The number of a type that can be read, such as "MX"; or 0. */
int dns_type_number(const char *name);
/*
 * The answer section: {"name", "type", "ttl", "value"} for each, with a record's own fields. Types
 * that cannot be read are left out. NULL if it makes no sense.
 */
json_t *dns_read_records(const uint8_t *message, size_t len);
