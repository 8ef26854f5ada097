/* A link that carries one client's connection to another node. */
#pragma once

#include <event2/bufferevent.h>

#include "api/core/core.h"

struct passage;

/* on_open is called from the loop. It must join the passage if that is open, and else close it. */
struct passage *passage_open(struct core *core, const struct member *member,
			     void (*on_open)(void *context, bool is_open), void *context);
/* Takes the client and description over, and then ends by itself. head goes before the client's
 * bytes. */
void passage_join(struct passage *passage, struct bufferevent *client, json_t *description,
		  const struct buffer *head);
/* It may be NULL. */
void passage_close(struct passage *passage);
