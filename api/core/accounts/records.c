/* The audit log and the usage records. */
#include "api/core/audit.h"
#include "api/core/find.h"
#include "api/core/listing.h"
#include "api/store/usage_rows.h"

#define LATEST_SECONDS (INT64_MAX / (int64_t)NS_PER_S)

/* These two answer if they give false. */
static bool read_time(struct call *call, const char *name, int64_t *ns)
{
	if (!given(call->input, name))
		return true;
	int64_t seconds = store_parse_time(text_field(call->input, name));

	*ns = MIN(seconds, LATEST_SECONDS) * (int64_t)NS_PER_S;
	return seconds >= 0 ||
	       call_refuse_field(call, name,
				 "must be a time like 2026-01-31 or 2026-01-31T12:00:00Z");
}

static bool read_selection(struct call *call, struct account_row *account, struct period *period)
{
	*period = (struct period){ 0, INT64_MAX };
	return read_time(call, "from", &period->from_ns) && read_time(call, "to", &period->to_ns) &&
	       find_account(call, account);
}

static void list(struct call *call,
		 int (*read)(struct store *, int64_t, struct period, struct page *, struct error *))
{
	struct account_row account;
	struct period period;
	struct error err;

	if (!read_selection(call, &account, &period))
		return;
	struct page page = page_of(call, NULL);

	page_give(call, "records", &page,
		  read(call->core->store, account.serial, period, &page, &err), &err);
}

void op_list_audit_records(struct call *call)
{
	audit_flush(call->core);
	list(call, audit_rows_list);
}

void op_list_usage_records(struct call *call)
{
	list(call, usage_rows_list);
}

void op_get_usage(struct call *call)
{
	struct account_row account;
	struct period period;
	struct error err;

	if (read_selection(call, &account, &period))
		call_give_or_fail(call,
				  usage_rows_total(call->core->store, account.serial, period, &err),
				  &err);
}
