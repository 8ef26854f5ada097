/* What others ask about a sandbox, and the ways into it. */
#include "api/core/lifecycle/life.h"
#include "api/model/addresses.h"
#include "api/store/access_rows.h"
#include "api/store/account_rows.h"
#include "api/store/port_rows.h"
#include "api/store/sandbox_rows.h"

enum phase sandbox_phase(struct core *core, const char *id)
{
	struct sandbox *sandbox = life_find(core, id);

	return sandbox && sandbox->row.state != SANDBOX_DELETING ? sandbox->phase : PHASE_NONE;
}

bool sandbox_is_ready(struct core *core, const char *id)
{
	struct sandbox *sandbox = life_find(core, id);

	return sandbox && sandbox->row.state == SANDBOX_RUNNING && !sandbox->phase;
}

bool sandbox_runs(struct core *core, const char *id)
{
	autorow struct sandbox_row row = { 0 };

	if (!core->cluster || life_find(core, id))
		return sandbox_is_ready(core, id);

	int found = sandbox_rows_get(core->store, id, &row, &(struct error){ 0 });

	return found < 0 || (found && (row.state == SANDBOX_RUNNING || row.is_moving) &&
			     !core_has_lost(core, &row));
}

bool sandbox_is_being_changed(struct core *core, const char *id)
{
	struct sandbox *sandbox = life_find(core, id);

	return sandbox && life_is_being_changed(sandbox);
}

int sandbox_require_undisturbed(struct core *core, const char *id, struct error *err)
{
	autorow struct sandbox_row row = { 0 };
	int found = sandbox_rows_get(core->store, id, &row, err);

	if (core->stopping)
		return fault_set(err, FAULT_UNAVAILABLE, "the daemon is stopping");
	if (found == 0)
		return fault_set(err, FAULT_CONFLICT, SANDBOX_DELETED_MEANWHILE);
	if (row.state == SANDBOX_PAUSED || sandbox_phase(core, id) == PHASE_PAUSING)
		return fault_set(err, FAULT_WRONG_STATE, "the sandbox was paused in the meantime");
	if (row.state == SANDBOX_STOPPED || sandbox_phase(core, id))
		return fault_set(err, FAULT_WRONG_STATE, "the sandbox was stopped in the meantime");
	return 0;
}

const struct sandbox_row *sandbox_row_at_hand(struct core *core, const char *id)
{
	struct sandbox *sandbox = life_find(core, id);

	return sandbox && sandbox->row.state != SANDBOX_DELETING ? &sandbox->row : NULL;
}

uint64_t sandbox_bandwidth_in_force(struct core *core, const struct sandbox_row *row)
{
	struct sandbox *sandbox = life_find(core, row->id);

	return machine_rate(sandbox ? &sandbox->machine : &(struct machine){ .spec = &row->spec },
			    RATE_NETWORK_BYTES);
}

int sandbox_take_connection(struct core *core, const char *id)
{
	return optional_take(&life_find(core, id)->machine.connection);
}

struct cidr sandbox_ipv4_address(struct core *core, const char *id)
{
	struct sandbox *sandbox = life_find(core, id);

	if (!sandbox || !sandbox->machine.has_tap)
		return (struct cidr){ 0 };
	return address_of_slot(node_facts(core->node), sandbox->machine.slot);
}

uint64_t sandbox_blocked_queries(struct core *core, const char *id)
{
	struct sandbox *sandbox = life_find(core, id);

	return sandbox ? sandbox->dns.blocked_queries : 0;
}

void sandbox_wait(struct core *core, const char *id, struct waiter *waiter)
{
	waiters_add(&life_find(core, id)->waiters, waiter);
}

bool sandbox_wait_for_visit(struct core *core, const char *id, bool may_resume,
			    struct waiter *waiter)
{
	autorow struct sandbox_row row = { 0 };
	struct error ignored;

	if (core->stopping || sandbox_rows_get(core->store, id, &row, &ignored) <= 0 ||
	    !core_owns(core, &row) || row.is_moving)
		return false;
	if (sandbox_phase(core, id))
		sandbox_wait(core, id, waiter);
	else if (may_resume && !row.ephemeral &&
		 (row.state == SANDBOX_STOPPED || row.state == SANDBOX_PAUSED))
		sandbox_order(core, &row, &(struct order){ .kind = ORDER_RESUME }, waiter);
	else
		return false;
	return true;
}

bool sandbox_bars_ssh(struct core *core, const char *id)
{
	return access_rows_have_ssh_key_to_withdraw(core->store, id);
}

int sandbox_list_ports(struct core *core, const char *id, struct port_list *list, struct error *err)
{
	return port_rows_list(core->store, id, 0, list, err);
}

static void reopen_ssh(struct core *core, const char *id, bool if_it_has_no_port)
{
	autorow struct sandbox_row row = { 0 };
	struct sandbox *sandbox = life_find(core, id);
	struct account_row account;
	struct error err;

	if (sandbox_rows_get(core->store, id, &row, &err) <= 0 || row.ephemeral ||
	    row.state == SANDBOX_CREATING ||
	    account_rows_get(core->store, row.account, &account, &err) <= 0 ||
	    account.state != ACCOUNT_OPEN)
		return;
	uint16_t before = row.ssh_port;

	if (!before == if_it_has_no_port)
		core->ways->open_ssh(core, &row);
	if (sandbox)
		sandbox->row.ssh_port = row.ssh_port;
	if (row.ssh_port != before && sandbox_rows_update(core->store, &row, &err) < 0)
		log_line("sandbox %s: %s", id, err.text);
}

/* A port that is taken, or out of range, is given up. The second round finds another. */
int sandboxes_reopen_ssh(struct core *core, int64_t account, struct error *err)
{
	autojson json_t *ids = sandbox_rows_ids(core->store, account, err);

	for_each_text(id, ids)
		reopen_ssh(core, id, false);
	for_each_text(id, ids)
		reopen_ssh(core, id, true);
	return ids ? 0 : -1;
}
