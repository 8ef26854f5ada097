#include "api/account/ceilings.h"

#include "api/sandbox/life.h"
#include "api/store/account_rows.h"
#include "api/timer.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"

#define ROUND_MS 1000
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
	struct daemon *daemon;
	int64_t account;
	unsigned count;
	struct reading {
		char id[MACHINE_ID_SIZE];
		uint64_t holdups[RATE_KINDS];
	} readings[];
};

struct budget {
	uint64_t ceilings[RATE_KINDS]; /* 0: none */
	bool has_any;
	unsigned sharers, hungry[RATE_KINDS];
};

static bool shares_in(const struct sandbox *sandbox, int64_t account)
{
	return sandbox->row.account == account && sandbox->row.state <= SANDBOX_PAUSED;
}

static struct budget budget_of(struct daemon *daemon, int64_t account)
{
	struct account_row row = { 0 };
	struct budget budget = { 0 };
	const struct sandbox *sandbox;
	struct error ignored;

	account_rows_get(daemon->db, account, &row, &ignored);
	for (unsigned i = 0; i < RATE_KINDS; i++)
		budget.has_any |= (budget.ceilings[i] = row.quotas[quota_of[i]]) > 0;
	budget.ceilings[RATE_NETWORK_BYTES] *= BYTES_PER_MBIT;
	if (!budget.has_any)
		return budget;
	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link) {
		if (!shares_in(sandbox, account))
			continue;
		budget.sharers++;
		for (unsigned i = 0; i < RATE_KINDS; i++)
			budget.hungry[i] += sandbox->share.hungry_rounds[i] > 0;
	}
	return budget;
}

static void give_share(struct sandbox *sandbox, const struct budget *budget)
{
	for (unsigned i = 0; i < RATE_KINDS; i++) {
		uint64_t ceiling = budget->ceilings[i], part = ceiling / MAX(budget->sharers, 1);

		if (budget->hungry[i])
			part = part / 2 + (sandbox->share.hungry_rounds[i]
						   ? ceiling / 2 / budget->hungry[i]
						   : 0);
		sandbox->share.rates[i] = ceiling ? MAX(part, 1) : 0;
	}
}

static void divide(struct daemon *daemon, int64_t account, const struct budget *budget)
{
	for (struct sandbox *next, *sandbox = TAILQ_FIRST(&daemon->sandboxes); sandbox;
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
		struct sandbox *sandbox = life_find(poll->daemon, each->id);

		for (unsigned i = 0; sandbox && i < RATE_KINDS; i++) {
			struct share *share = &sandbox->share;

			if (each->holdups[i] > share->holdups[i])
				share->hungry_rounds[i] = HUNGRY_ROUNDS;
			else if (share->hungry_rounds[i])
				share->hungry_rounds[i]--;
			share->holdups[i] = each->holdups[i] ?: share->holdups[i];
		}
	}

	struct budget budget = budget_of(poll->daemon, poll->account);

	LIST_REMOVE(poll, link);
	divide(poll->daemon, poll->account, &budget);
	free(poll);
}

static void start_poll(struct daemon *daemon, int64_t account, unsigned sharers)
{
	const struct sandbox *sandbox;
	struct poll *poll;

	LIST_FOREACH(poll, &daemon->ceilings.polls, link)
		if (poll->account == account)
			return;
	poll = xcalloc(1, sizeof(*poll) + sharers * sizeof(struct reading));
	*poll = (struct poll){ .job = { read_monitors, .done = on_read },
			       daemon,
			       .account = account };
	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		if (shares_in(sandbox, account) && poll->count < sharers)
			memcpy(poll->readings[poll->count++].id, sandbox->row.id, MACHINE_ID_SIZE);
	LIST_INSERT_HEAD(&daemon->ceilings.polls, poll, link);
	job_start(&daemon->jobs, &poll->job);
}

/* Rounds go on for as long as some account's sandboxes have something to share. */
static void make_round(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	autojson json_t *accounts = json_object();
	const struct sandbox *sandbox;
	const char *key;
	json_t *account;

	if (daemon->stopping)
		return;
	TAILQ_FOREACH(sandbox, &daemon->sandboxes, link)
		json_object_setn_new_nocheck(accounts, (const char *)&sandbox->row.account,
					     sizeof(int64_t), json_integer(sandbox->row.account));
	json_object_foreach(accounts, key, account) {
		struct budget budget = budget_of(daemon, json_integer_value(account));

		divide(daemon, json_integer_value(account), &budget);
		if (budget.sharers < 2)
			continue;
		start_poll(daemon, json_integer_value(account), budget.sharers);
		timer_set(daemon->ceilings.timer, ROUND_MS);
	}
}

void ceilings_start(struct daemon *daemon)
{
	daemon->ceilings.timer = evtimer_new(daemon->base, make_round, daemon);
}

void ceilings_review(struct daemon *daemon)
{
	timer_set(daemon->ceilings.timer, 0);
}

void ceilings_admit(struct sandbox *sandbox)
{
	struct budget budget = budget_of(sandbox->daemon, sandbox->row.account);

	give_share(sandbox, &budget);
	if (budget.sharers > 1 && !evtimer_pending(sandbox->daemon->ceilings.timer, NULL))
		ceilings_review(sandbox->daemon);
}

void ceilings_retry(struct daemon *daemon)
{
	if (!evtimer_pending(daemon->ceilings.timer, NULL))
		timer_set(daemon->ceilings.timer, ROUND_MS);
}
