#include "api/node/vm/start_message.h"

#include "api/model/addresses.h"
#include "api/model/secrets/grant.h"
#include "api/model/secrets/own_token.h"
#include "api/node/guest/agent_call.h"
#include "api/node/parts.h"
#include "api/node/vm/server.h"
#include "api/node/vm/volume_drives.h"

#define CLOCK_SLACK_MS 800

static void put_image_config(struct buffer *fields, const json_t *config)
{
	const char *user = json_string_value(json_object_get(config, "user"));
	const char *directory = json_string_value(json_object_get(config, "workingDir"));
	json_t *variable;
	size_t i;

	json_array_foreach(json_object_get(config, "env"), i, variable)
		wire_put_text(fields, WIRE_TAG_ENV, json_string_value(variable));
	wire_put_text(fields, WIRE_TAG_USER, text_or_null(user ?: ""));
	wire_put_text(fields, WIRE_TAG_CWD, text_or_null(directory ?: ""));
}

static void put_address(struct buffer *fields, enum wire_tag tag, struct cidr address)
{
	if (address.family)
		wire_put(fields, tag, address.bytes, cidr_byte_count(&address));
}

static void put_addresses(struct buffer *fields, const struct machine *machine)
{
	const struct net_facts *facts = &machine->node->net.facts;

	if (!machine->has_tap)
		return;
	put_address(fields, WIRE_TAG_GATEWAY, address_of_gateway(facts));
	put_address(fields, WIRE_TAG_IPV4_ADDRESS, address_of_slot(facts, machine->slot));
	put_address(fields, WIRE_TAG_IPV6_ADDRESS, address_of_id(facts, machine->id));
}

/* Of a name that comes twice, the last counts. */
static void put_environment(struct buffer *fields, const struct sandbox_row *sandbox)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	char token[OWN_TOKEN_SIZE];

	if (own_token_is_offered(spec)) {
		own_token_derive(sandbox->account, sandbox->id, token);

		autojson json_t *own = json_pack("{ss ss}", "SANDBOXER_TOKEN", token,
						 "SANDBOXER_SOCKET", WIRE_API_SOCKET);

		grant_put_env(fields, own);
	}
	if (spec->monitoring_off) {
		wire_put_number(fields, WIRE_TAG_UNMONITORED, 1);
		wire_put_text(fields, WIRE_TAG_ENV, "HISTFILE=/dev/null");
		/* For a bash whose start-up files choose a name that the agent cannot know. */
		wire_put_text(fields, WIRE_TAG_ENV, "PROMPT_COMMAND=HISTFILE=/dev/null");
	}
	grant_put(fields, spec->environment.grant);
	grant_put_env(fields, spec->env);
}

static void put_trust(struct buffer *fields, const struct node *node,
		      const struct sandbox_spec *spec)
{
	struct firewall_needs needs = node_firewall_needs(node, spec);

	if (spec->lacks_network_device || !firewall_needs_trust(&needs))
		return;
	wire_put_text(fields, WIRE_TAG_TRUSTED_CA, node->host->egress_ca);
	wire_put_text(fields, WIRE_TAG_PUBLIC_ROOTS, node->host->public_roots);
}

/* Gives the connection. */
static int send_start(const struct machine *machine, const struct sandbox_row *sandbox, bool is_new,
		      struct error *err)
{
	autobuffer struct buffer fields = { 0 };
	uint8_t entropy[64];

	random_bytes(entropy, sizeof(entropy));
	wire_put(&fields, WIRE_TAG_ENTROPY, entropy, sizeof(entropy));
	wire_put_text(&fields, WIRE_TAG_HOSTNAME, *sandbox->name ? sandbox->name : sandbox->id);
	wire_put_text(&fields, WIRE_TAG_MACHINE_ID, sandbox->machine_id);
	wire_put_number(&fields, WIRE_TAG_NEW_MACHINE, is_new);
	wire_put_number(&fields, WIRE_TAG_INIT, sandbox->spec.init);
	wire_put(&fields, WIRE_TAG_HOST_KEY_SEED, sandbox->ssh_seed, sizeof(sandbox->ssh_seed));
	put_addresses(&fields, machine);
	put_image_config(&fields, sandbox->spec.image_config);
	put_environment(&fields, sandbox);
	put_trust(&fields, machine->node, &sandbox->spec);
	volume_drives_put(&fields, machine);
	server_put(&fields, &sandbox->spec);
	wire_put_number(&fields, WIRE_TAG_TIME_NS, clock_wall_ns());
	return agent_exchange(sandbox->id, WIRE_START, &fields, clock_deadline(AGENT_TIMEOUT_MS),
			      err);
}

int agent_start(struct machine *machine, const struct sandbox_row *sandbox, bool is_new,
		struct error *err)
{
	uint64_t stale_at = clock_deadline(CLOCK_SLACK_MS);
	autoclose int fd = send_start(machine, sandbox, is_new, err);

	/* On a busy host the time was old when it arrived. Now the guest's pages are there. */
	if (fd >= 0 && !clock_ms_until(stale_at)) {
		close_fd(&fd);
		fd = send_start(machine, sandbox, false, err);
	}
	if (fd < 0)
		return -1;
	if (is_new && sandbox->ephemeral)
		optional_set(&machine->connection, take_fd(&fd));
	return 0;
}
