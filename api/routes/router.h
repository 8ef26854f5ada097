/* Every route is in router.c's table and needs a key. api/openapi.yaml describes them. */
#pragma once

#include "api/daemon.h"
#include "api/http/answer.h"
#include "api/store/sandbox_rows.h"
#include "lib/fields.h"

#define REQUEST_BODY_MAX (2 * MIB)

/* Valid only during the handler's call. */
struct request {
	struct daemon *daemon;
	struct exchange *exchange;
	int64_t account;
	char params[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE];
	json_t *query; /* its values are numbers and booleans where they look like those */
	json_t *body;  /* an empty object if there was none */
};

typedef void route_handler(struct request *request);

/* context is the daemon. */
http_handler router_on_request;

/* Finds the sandbox that the first parameter names. If it cannot, it answers and gives false. */
bool request_find_sandbox(struct request *request, struct sandbox_row *row);
/* Answers 400 and gives false if the fields were not in order. */
bool request_fields_ok(struct request *request, struct fields *f);
/* For a failure to create or start a sandbox. */
void answer_start_failure(struct exchange *exchange, const struct error *failure);

route_handler route_status, route_shutdown;
route_handler route_create_sandbox, route_list_sandboxes, route_get_sandbox, route_delete_sandbox;
route_handler route_get_log, route_put_kernel, route_list_kernels, route_delete_kernel;
route_handler route_exec, route_run, route_attach, route_stdin, route_signal;
route_handler route_start_command, route_list_commands, route_get_command, route_resize;
route_handler route_list_files, route_stat_file, route_move_file, route_remove_file;
route_handler route_make_directory, route_read_file, route_write_file;
route_handler route_get_archive, route_put_archive, route_get_metrics, route_list_processes;
