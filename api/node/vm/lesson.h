/* What a new sandbox reads from its disk in its first minutes, as its monitor logs it. */
#pragma once

#include "api/node/node.h"

/* reads holds one struct disk_range after another, and is not to be trusted. */
typedef void lesson_handler(struct node *node, const char *template,
			    const struct sandbox_spec *spec, const struct buffer *reads);

/* Job. Gives the machine a log for its next load. NULL if nothing is to be learnt from it. */
struct lesson *lesson_new(struct machine *machine);
/* Job. After that load, whether it has worked or not. */
void lesson_begin(struct lesson *lesson, struct machine *machine);
/* Takes it over. on_reads is called whenever the guest has read a good deal and has then rested. */
void lesson_watch(struct lesson *lesson, const char *template, lesson_handler *on_reads);
/* Those of the templates whose names start like this. */
void lessons_end(struct node *node, const char *prefix);
