/*
 * What a sandbox has reached, or has tried to. Events that are alike make one record, with their
 * count and their bytes. Stored, each record is a line of JSON with "format": 1.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

#define NET_LOG_RECORDS_MAX 1000

/* Any text may be NULL. */
struct net_event {
	const char *kind;    /* dns, tcp, tls or http */
	const char *verdict; /* allowed, refused or failed */
	const char *name, *address, *method, *path;
	const char *reason;
	const char *secrets; /* the names of those that were put in, with commas between them */
	unsigned port, status;
	uint64_t count, bytes_sent, bytes_received;
	uint64_t first_ms, last_ms; /* on the wall clock */
};

/* records is an object, which starts empty. With max of them, it is false for one that is new. */
bool net_log_add(json_t *records, const struct net_event *event, size_t max);
/* Appends the line of one of the object's values. */
void net_log_put_line(struct buffer *out, const json_t *record);
/* As the API shows them: the latest, oldest first. A line that makes no sense is passed over. */
json_t *net_log_read(const char *lines, size_t len);
