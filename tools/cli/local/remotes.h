/* The daemons that "sbx login" has kept. docs/reference/cli.md describes the file. */
#pragma once

#include "tools/cli/client/client.h"

/* The name that stands for the daemon of the state folder. */
#define REMOTE_LOCAL "local"
#define REMOTE_KEY_MAX 256

/* The file's content, which has no remotes if there is no file. NULL for one that is wrong. */
json_t *remotes_read(struct error *err);
/* Reads the file, has it changed and writes it, while no other sbx can. */
int remotes_change(int (*change)(json_t *file, void *context, struct error *err), void *context,
		   struct error *err);

/* The name in SANDBOXER_REMOTE, or else the file's choice, or else REMOTE_LOCAL. */
const char *remotes_chosen(const json_t *file);
/* NULL if there is none of that name. */
json_t *remotes_find(const json_t *file, const char *name, struct error *err);
/* The name of the chosen one if it has exactly this URL, or of the only one that has; or NULL. */
const char *remotes_name_for_url(const json_t *file, const char *url);

bool remote_is_name(const char *name);
bool remote_is_key(const char *key);
struct client remote_client(const char *name, const json_t *remote);
