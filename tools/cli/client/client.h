/* Calls to the daemon's API. Any thread may make them. */
#pragma once

#include <stdatomic.h>

#include "lib/base/buffer.h"
#include "lib/base/fields.h"

struct client {
	char *url;
	char *key;
	char *home;	/* NULL for any daemon but the local one */
	char *remote;	/* its name, if it is one of "sbx login" */
	char *ca_file;	/* may be NULL */
	bool is_direct; /* no proxy is used */
};

/* For the daemon in this state folder, without starting it. */
int client_for_home(struct client *client, const char *home, struct error *err);
void client_free(struct client *client);

struct call {
	const char *method;
	const char *path;
	json_t *body;
	int *upload_fd; /* if it is not NULL, the body is read from this as it comes */
	/* Or from this, which gives 0 at the end, and -1 to break the request off. */
	ssize_t (*read_body)(void *context, char *data, size_t len, struct error *err);
	void *read_context;
	/* Takes the body of a 200 answer as it comes. */
	int (*on_bytes)(void *context, const char *data, size_t len, struct error *err);
	/* Asks for events. Progress is printed, and an error event fails the call. */
	int (*on_event)(void *context, json_t *event, struct error *err);
	void *context;
	const char *idempotency_key; /* may be NULL */
	const char *const *headers;  /* may be NULL; whole lines, and then NULL */
	atomic_bool *is_cancelled;   /* may be NULL; it is looked at every second */
	/* May be NULL. Like "sent", for a bar that counts the bytes which stream. */
	const char *counted_as;
	int64_t expected_bytes; /* 0 or less: not known */
	long timeout_seconds;	/* 0: none */

	unsigned status; /* 0 if there was no answer */
	json_t *answer;	 /* the caller's to free */
};

/* Any status but 2xx fails, with the daemon's message. A unique prefix serves as an id. */
int client_call(const struct client *client, struct call *call, struct error *err);
/* For a call that is made otherwise: what every libcurl handle needs, and the error for a refusal.
 */
void client_configure(const struct client *client, void *curl, const char *path);
int client_explain(const char *path, const json_t *answer, unsigned status, struct error *err);
/* "/v1/sandboxes/ID" and what follows, or NULL if that cannot be an id or a name. */
char *client_sandbox_path(const char *id, const char *rest, struct error *err);

/* "/v1/COLLECTION/NAME", with the name escaped. */
char *client_path(const char *collection, const char *name);
/* Appends "&NAME=VALUE", with the value escaped. */
void client_add_parameter(struct buffer *parameters, const char *name, const char *value);

/* The same for each field of an object, and for each item of a field that is an array. */
void client_add_parameters(struct buffer *parameters, json_t *fields);
/* As read, but it waits where fd is non-blocking. */
ssize_t client_read(int fd, char *data, size_t size);
/* A call with no streams. The answer is the caller's; for 204 it is JSON's null. */
json_t *client_ask(const struct client *client, const char *method, const char *path, json_t *body,
		   struct error *err);
/* The same, at "/v1/COLLECTION/NAME" and what follows. */
json_t *client_ask_about(const struct client *client, const char *method, const char *collection,
			 const char *name, const char *rest, json_t *body, struct error *err);

/* The same, at client_sandbox_path. */
json_t *client_ask_sandbox(const struct client *client, const char *method, const char *id,
			   const char *rest, json_t *body, struct error *err);

/* Every page of "/v1/COLLECTION". parameters is "", or starts with '&'. */
json_t *client_list(const struct client *client, const char *collection, const char *parameters,
		    struct error *err);
/* Where a page has its items under another name. */
json_t *client_list_field(const struct client *client, const char *collection, const char *field,
			  const char *parameters, struct error *err);
/* Prints each failure and goes on, as rm does. Gives the exit status. */
int client_delete_each(const struct client *client, const char *collection, char **names);
/* The same, but with may_be_missing one that does not exist is no failure. */
int client_delete_all(const struct client *client, const char *collection, char **names,
		      bool may_be_missing);

/* A string, or {"base64": ...} if it is not UTF-8. */
json_t *json_from_argument(const char *argument);
void print_json(const json_t *value);
