/* The handlers of the routes in routes.c, by their files. */
#pragma once

#include "api/front/e2b/request.h"

request_handler e2b_create, e2b_connect, e2b_describe, e2b_kill, e2b_pause, e2b_fork,
	e2b_set_timeout, e2b_measure;
request_handler e2b_list;
request_handler e2b_set_network;
request_handler e2b_save_snapshot, e2b_list_snapshots;
request_handler e2b_find_alias, e2b_describe_template, e2b_list_templates, e2b_list_builds,
	e2b_delete_template, e2b_list_tags, e2b_add_tags, e2b_remove_tags;
request_handler e2b_plan_build, e2b_start_build, e2b_follow_build;
request_handler e2b_offer_upload, e2b_take_upload;
request_handler e2b_create_secret, e2b_update_secret, e2b_describe_secret, e2b_list_secrets,
	e2b_delete_secret;
request_handler e2b_create_volume, e2b_describe_volume, e2b_list_volumes, e2b_delete_volume,
	e2b_volume_stat, e2b_volume_change, e2b_volume_remove, e2b_volume_list, e2b_volume_mkdir,
	e2b_volume_read, e2b_volume_write;
request_handler e2b_start, e2b_attach, e2b_list_processes, e2b_resize, e2b_signal, e2b_send_input,
	e2b_stream_input, e2b_close_input;
request_handler e2b_stat, e2b_mkdir, e2b_move, e2b_list_folder, e2b_remove;
request_handler e2b_watch, e2b_create_watcher, e2b_poll_watcher, e2b_remove_watcher;
request_handler e2b_download, e2b_upload;
request_handler e2b_execute, e2b_create_context, e2b_list_contexts, e2b_delete_context,
	e2b_restart_context;
