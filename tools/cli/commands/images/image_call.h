/* The calls that make an image. Each gives its description, or NULL. */
#pragma once

#include "tools/cli/client/tree_upload.h"
#include "tools/cli/options/args.h"

/* With a source, that is the body. A build's log goes to standard error. */
json_t *image_call(const struct client *client, struct call call, const struct tree_source *source,
		   struct error *err);
/* "/v1/images/NAME", what follows, and these fields as its query. */
char *image_path(const char *name, const char *rest, json_t *parameters);
/* settings has the API's start, ready and env, and may be NULL. */
json_t *image_upload(const struct client *client, const char *name, int fd, json_t *settings,
		     struct error *err);
bool image_is_recipe(const char *name);
json_t *image_from_recipe(const struct client *client, const char *recipe, json_t *settings,
			  struct error *err);
/* request is as the API takes it. It gets Docker's login if it has none. */
json_t *image_pull(const struct client *client, json_t *request, bool is_unasked,
		   struct error *err);
json_t *image_from_dockerfile(const struct client *client, struct args *args, const char *name,
			      const char *context, struct error *err);
/* The options' variables, as an array of NAME=VALUE. */
json_t *image_assignments(const struct args *args);
