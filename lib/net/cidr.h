/* IPv4 and IPv6 ranges. A single address is a range with all of its bits. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

#define CIDR_TEXT_SIZE 52

/* Unused bytes are zero, so two compare with memcmp. */
struct cidr {
	uint8_t family; /* AF_INET, AF_INET6, or 0 for none */
	uint8_t bits;
	uint8_t bytes[16];
};

/* Like 192.0.2.0/24, 2001:db8::/32 or 192.0.2.1. No bit may be set past the length. */
int cidr_parse(const char *text, struct cidr *cidr, struct error *err);
/* An address of 4 or 16 bytes. Any other length gives none. */
struct cidr cidr_from_bytes(const void *bytes, size_t len);
/* The range of that length which holds it. */
struct cidr cidr_cut_to(struct cidr cidr, unsigned bits);
/* For one that another process sent. */
bool cidr_is_valid(const struct cidr *cidr);
size_t cidr_byte_count(const struct cidr *cidr);
bool cidr_equal(const struct cidr *a, const struct cidr *b);
bool cidr_contains(const struct cidr *range, const struct cidr *part);

/* Gives text. A single address has no length after it. */
char *cidr_format(const struct cidr *cidr, char text[CIDR_TEXT_SIZE]);
/* The same, in storage that lasts to the end of the block. */
#define cidr_text(cidr) cidr_format(cidr, (char[CIDR_TEXT_SIZE]){ 0 })
