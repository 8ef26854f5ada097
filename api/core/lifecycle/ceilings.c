#include "api/core/lifecycle/ceilings.h"

#include "api/core/lifecycle/life.h"
#include "api/store/account_rows.h"
#include "api/store/sandbox_rows.h"

/* Or one whose larger share is just enough would lose that at once. */
#define HUNGRY_ROUNDS 5

static const enum quota quota_of[RATE_KINDS] = {
	[RATE_NETWORK_BYTES] = QUOTA_BANDWIDTH_MBIT,
	[RATE_DISK_BYTES] = QUOTA_DISK_BYTES_PER_SECOND,
	[RATE_DISK_OPS] = QUOTA_DISK_OPS_PER_SECOND,
};

/* Asks the monitors of one account, which so can hold up no other's. */
struct poll {
	LIST_ENTRY(poll) link;
	struct job job;
	struct core *core;
	int64_t account;
	unsigned count;
	struct reading {
		char id[MACHINE_ID_SIZE];
		uint64_t holdups[RATE_KINDS];
	} readings[];
};

static LIST_HEAD(, poll) polls;

struct budget {
	uint64_t ceilings[RATE_KINDS]; /* 0: none */
	bool has_any, is_unknown;
	unsigned sharers, hungry[RATE_KINDS];
};

static bool shares_in(const struct sandbox *sandbox, int64_t account)
{
	return sandbox->row.account == account && sandbox_state_is_up(sandbox->row.state);
}

static struct budget budget_of(struct core *core, int64_t account)
{
	struct account_row row = { 0 };
	struct budget budget = { 0 };
	const struct sandbox *sandbox;
	struct error ignored;

	budget.is_unknown = account_rows_get(core->store, account, &row, &ignored) < 0;
	for (unsigned i = 0; i < RATE_KINDS; i++)
		budget.has_any |= (budget.ceilings[i] = row.quotas[quota_of[i]]) > 0;
	budget.ceilings[RATE_NETWORK_BYTES] *= BYTES_PER_MBIT;
	if (!budget.has_any)
		return budget;
	TAILQ_FOREACH(sandbox, &core->sandboxes, link) {
		if (!shares_in(sandbox, account))
			continue;
		budget.sharers++;
		for (unsigned i = 0; i < RATE_KINDS; i++)
			budget.hungry[i] += sandbox->share.hungry_rounds[i] > 0;
	}
	int64_t everywhere =
		core->cluster ? sandbox_rows_count_up(core->store, account, &ignored) : 0;

	/* A node has the part of each ceiling that it has of the account's sandboxes. */
	for (unsigned i = 0; everywhere > budget.sharers && i < RATE_KINDS; i++)
		if (budget.ceilings[i])
			budget.ceilings[i] =
				MAX(budget.ceilings[i] / everywhere, 1) * MAX(budget.sharers, 1);
	budget.is_unknown |= everywhere < 0;
	return budget;
}

static void give_share(struct sandbox *sandbox, const struct budget *budget)
{
	for (unsigned i = 0; !budget->is_unknown && i < RATE_KINDS; i++) {
		uint64_t ceiling = budget->ceilings[i], part = ceiling / MAX(budget->sharers, 1);

		if (budget->hungry[i])
			part = part / 2 + (sandbox->share.hungry_rounds[i]
						   ? ceiling / 2 / budget->hungry[i]
						   : 0);
		sandbox->share.rates[i] = ceiling ? MAX(part, 1) : 0;
	}
}

static void divide(struct core *core, int64_t account, const struct budget *budget)
{
	for (struct sandbox *next, *sandbox = TAILQ_FIRST(&core->sandboxes); sandbox;
	     sandbox = next) {
		next = TAILQ_NEXT(sandbox, link);
		if (!shares_in(sandbox, account))
			continue;
		give_share(sandbox, budget);
		sandbox->share.is_refused = false;
		if (life_has_monitor(sandbox) && life_owes_share(sandbox))
			life_advance(sandbox);
	}
}

static int read_monitors(struct job *job, struct error *err)
{
	struct poll *poll = container_of(job, struct poll, job);

	for (struct reading *each = poll->readings; each < poll->readings + poll->count; each++)
		machine_count_holdups(each->id, each->holdups);
	return 0;
}

static void on_read(struct job *job, const struct error *failure)
{
	struct poll *poll = container_of(job, struct poll, job);

	for (struct reading *each = poll->readings; each < poll->readings + poll->count; each++) {
		struct sandbox *sandbox = life_find(poll->core, each->id);

		for (unsigned i = 0; sandbox && i < RATE_KINDS; i++) {
			struct share *share = &sandbox->share;

			if (each->holdups[i] > share->holdups[i])
				share->hungry_rounds[i] = HUNGRY_ROUNDS;
			else if (share->hungry_rounds[i])
				share->hungry_rounds[i]--;
			share->holdups[i] = each->holdups[i] ?: share->holdups[i];
		}
	}

	struct budget budget = budget_of(poll->core, poll->account);

	LIST_REMOVE(poll, link);
	divide(poll->core, poll->account, &budget);
	free(poll);
}

static void start_poll(struct core *core, int64_t account, unsigned sharers)
{
	const struct sandbox *sandbox;
	struct poll *poll;

	LIST_FOREACH(poll, &polls, link)
		if (poll->account == account)
			return;
	poll = xcalloc(1, sizeof(*poll) + sharers * sizeof(struct reading));
	*poll = (struct poll){ .job = { read_monitors, .done = on_read },
			       core,
			       .account = account };
	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		if (shares_in(sandbox, account) && poll->count < sharers)
			memcpy(poll->readings[poll->count++].id, sandbox->row.id, MACHINE_ID_SIZE);
	LIST_INSERT_HEAD(&polls, poll, link);
	job_start(&poll->job);
}

void ceilings_divide(struct core *core)
{
	autojson json_t *accounts = json_object();
	const struct sandbox *sandbox;
	const char *key;
	json_t *account;

	TAILQ_FOREACH(sandbox, &core->sandboxes, link)
		json_object_setn_new_nocheck(accounts, (const char *)&sandbox->row.account,
					     sizeof(int64_t), json_integer(sandbox->row.account));
	json_object_foreach(accounts, key, account) {
		struct budget budget = budget_of(core, json_integer_value(account));

		divide(core, json_integer_value(account), &budget);
		if (core->cluster && budget.sharers)
			core_wake_within(core, CHORE_CEILINGS, CEILINGS_ROUND_MS);
		if (budget.sharers < 2)
			continue;
		start_poll(core, json_integer_value(account), budget.sharers);
		core_wake_within(core, CHORE_CEILINGS, CEILINGS_ROUND_MS);
	}
}

void ceilings_admit(struct sandbox *sandbox)
{
	struct budget budget = budget_of(sandbox->core, sandbox->row.account);

	give_share(sandbox, &budget);
	if (budget.sharers > (sandbox->core->cluster ? 0 : 1) &&
	    !core_is_due_within(sandbox->core, CHORE_CEILINGS, CEILINGS_ROUND_MS))
		core_wake(sandbox->core, CHORE_CEILINGS);
}
