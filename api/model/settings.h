/* What an operator has set: a member for each row of lib/home/settings.def. */
#pragma once

#include <jansson.h>

#include "api/model/host.h"
#include "api/model/net_protocol.h"
#include "lib/net/endpoint.h"
#include "lib/proto/cpu_baseline.h"

/* Browsers and curl lead every name under localhost to this machine. */
#define DEFAULT_DOMAIN "sbx.localhost"

/* The type for each of the parsers in api/sbxd/settings.c. */
typedef struct endpoint setting_endpoint, setting_ports;
typedef const char *setting_domain, *setting_file, *setting_contact, *setting_proxy;
typedef const char *setting_url, *setting_name;
typedef const char *setting_login; /* what the file holds */
typedef bool setting_switch;
typedef struct cidr setting_subnet, setting_prefix;
typedef json_t *setting_ranges, *setting_blocked_ranges, *setting_services; /* arrays of text */
typedef json_t *setting_operations; /* their ids as keys, or NULL */
typedef unsigned setting_leaves, setting_walls;
typedef uint64_t setting_mib, setting_count, setting_share;
typedef double setting_ratio;
typedef enum cpu_baseline setting_baseline;

struct settings {
#define SETTING(member, parser, ...) setting_##parser member;
#include "lib/home/settings.def"
#undef SETTING
};

/* Of all running sandboxes together. */
static inline uint64_t settings_memory_limit_mib(const struct settings *settings)
{
	return (uint64_t)((double)host_memory_mib() * settings->overcommit);
}

static inline struct net_settings settings_for_network(const struct settings *settings)
{
	struct net_settings network = { settings->subnet, settings->ipv6,
					.offline = settings->offline, settings->upstream_proxy };
	struct error ignored;

	for (size_t i = 0; i < json_array_size(settings->block); i++)
		cidr_parse(json_string_value(json_array_get(settings->block, i)),
			   &network.blocked[network.blocked_count++], &ignored);
	return network;
}
