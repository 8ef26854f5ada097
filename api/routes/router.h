/* From a request to its handler, by way of the checks that table.c asks for. */
#pragma once

#include "api/auth/caller.h"
#include "api/daemon.h"
#include "api/http/answer.h"
#include "api/store/environment_rows.h"
#include "api/store/snapshot_rows.h"
#include "lib/base/fields.h"

#define REQUEST_BODY_MAX (2 * MIB)

/* Valid only during the handler's call. */
struct request {
	struct daemon *daemon;
	struct exchange *exchange;
	const struct route *route;
	struct caller caller; /* all zeroes for a public route */
	int64_t account;      /* the caller's */
	bool monitors;
	bool is_for_execution; /* the sandbox that it makes has no network device */
	char params[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE];
	/* Of the first parameter and the body, if there is an Idempotency-Key. */
	char fingerprint[REQUEST_HASH_DIGITS + 1];
	json_t *query; /* its values are numbers and booleans where they look like those */
	json_t *body;  /* an empty object if there was none; see also ANY_JSON */
};

typedef void route_handler(struct request *request);

/* context is the daemon. */
http_handler router_on_request;
/* caller is NULL for one with no valid key. */
void router_serve(struct daemon *daemon, struct exchange *exchange, const struct caller *caller);
/* For a public route that has found its caller: checks that as for any. Answers if false. */
bool router_admit(struct request *request);
/* Whether the key has what an operation of the catalog needs. */
bool router_would_allow(const struct caller *caller, const json_t *operation);
/* What follows "Authorization: Bearer", or "". */
const char *request_bearer(const struct exchange *exchange);

/* Each of these answers if it gives false. */
bool request_fields_ok(struct request *request, struct fields *f);
/* found is as from db_step. */
bool request_found(struct request *request, int found, const char *kind, const char *name,
		   const struct error *err);
/* The one that the first parameter names. A lasting one is any but that of a run. */
bool request_find_sandbox(struct request *request, struct sandbox_row *row);
bool request_find_lasting_sandbox(struct request *request, struct sandbox_row *row);
bool request_find_sandbox_id(struct request *request, char id[MACHINE_ID_SIZE]);
bool request_find_snapshot(struct request *request, const char *id_or_name,
			   struct snapshot_row *row);

bool request_find_environment(struct request *request, const char *id_or_name,
			      struct environment_row *row);
/* The one with this id or name, for an operator; with "" the caller's own. */
bool request_find_account(struct request *request, const char *id_or_name, struct account_row *row);
/* For a body that its schema in openapi.yaml says all about. */
bool request_fits_schema(struct request *request);
/* For one that a tool makes only by the operator's leave. what follows "a tool may not". */
bool request_has_leave(struct request *request, enum tool_leave leave, const char *what);
/* For a body that must be empty. */
bool request_has_no_fields(struct request *request);

/* For a failed insertion: rewords an EEXIST. kind is like "a key". Gives -1. */
int name_is_taken(const char *kind, const char *name, struct error *err);
/* With the status that its code calls for. */
void answer_failure(struct exchange *exchange, const struct error *failure);
/* That, or 204 if result is not negative. */
void answer_outcome(struct exchange *exchange, int result, const struct error *err);

route_handler route_status, route_shutdown;
route_handler route_create_sandbox, route_list_sandboxes, route_get_sandbox, route_delete_sandbox;
route_handler route_fork, route_pause, route_resume, route_stop, route_extend, route_roll_back;
route_handler route_save_snapshot, route_list_snapshots, route_get_snapshot, route_delete_snapshot;
route_handler route_import_image, route_pull_image, route_list_images, route_get_image;
route_handler route_delete_image;
route_handler route_get_log, route_put_kernel, route_list_kernels, route_delete_kernel;
route_handler route_exec, route_run, route_attach, route_stdin, route_signal;
route_handler route_start_command, route_list_commands, route_get_command, route_resize;
route_handler route_list_files, route_stat_file, route_move_file, route_remove_file;
route_handler route_make_directory, route_read_file, route_write_file;
route_handler route_get_archive, route_put_archive, route_get_metrics, route_list_processes;
route_handler route_get_network, route_get_sandbox_network, route_set_network;
route_handler route_host_port, route_list_ports, route_unhost_port, route_authorize_key;
route_handler route_health, route_security_contact, route_node_metrics;
route_handler route_share_snapshot, route_unshare_snapshot;
route_handler route_create_environment, route_list_environments, route_get_environment;
route_handler route_change_environment, route_delete_environment, route_upgrade_environment;
route_handler route_create_key, route_list_keys, route_revoke_key, route_list_key_access;
route_handler route_replace_key, route_delete_of_request;
route_handler route_create_sign_in, route_list_sign_ins, route_revoke_sign_in, route_sign_in;
route_handler route_create_desktop_link, route_list_desktop_links, route_revoke_desktop_link;
route_handler route_take_screenshot, route_use_mouse, route_use_keyboard;
route_handler route_to_dashboard, route_dashboard_file;
route_handler route_desktop_page, route_open_desktop, route_stream_desktop;
route_handler route_create_webhook, route_list_webhooks, route_delete_webhook;
route_handler route_rotate_webhook, route_enable_webhook, route_list_deliveries;
route_handler route_list_audit, route_get_usage, route_list_usage;
route_handler route_get_retention, route_set_retention;
route_handler route_create_account, route_list_accounts, route_get_account, route_change_account;
route_handler route_change_own_account, route_replace_first_key, route_close_account;
route_handler route_reopen_account, route_reopen_by_code, route_erase_account;
route_handler route_mcp, route_execute, route_inspect, route_inspect_caller;
