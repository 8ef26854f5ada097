#include "api/core/notes.h"

#include "api/store/note_rows.h"

json_t *notes_get(struct core *core, int64_t account, const char *kind, const char *name)
{
	return note_rows_get(core->store, (struct note_name){ account, kind, name });
}

int notes_put(struct core *core, int64_t account, const char *kind, const char *name,
	      const char *sandbox_id, const json_t *body, struct error *err)
{
	return note_rows_put(core->store, (struct note_name){ account, kind, name }, sandbox_id,
			     body, err);
}

json_t *notes_list(struct core *core, int64_t account, const char *kind, struct error *err)
{
	return note_rows_list(core->store, account, kind, err);
}

void notes_await(struct core *core, struct waiter *waiter)
{
	store_await_sync(core->store, waiter);
}
