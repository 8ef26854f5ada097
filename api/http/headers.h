/* Reading the parts of a request's head. */
#pragma once

#include "lib/proto/http.h"

/* The next "a=b" of a list with this separator, without the spaces around it. *rest may be NULL. */
bool head_next_item(const char **rest, char separator, struct buffer *item);
/* Whether a list with commas has the word. */
bool head_lists(const char *list, const char *word);
bool head_is_chunked(const struct http_parser *message);
bool head_asks_for_websocket(const struct http_parser *request);
/* What follows "Authorization: Bearer", or "". */
const char *head_bearer(const struct http_parser *request);

/* The query's next parameter, decoded. *rest starts as the target's '?', or NULL. */
bool query_next(const char **rest, struct buffer *name, struct buffer *value);

/* Each header is looked for in the Connection header, so a long list would cost too much. */
#define HEAD_LIST_MAX 256
