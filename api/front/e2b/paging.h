/* Lists in E2B's form: an array, and in a header the token for the rest. */
#pragma once

#include <jansson.h>

#include "api/front/e2b/request.h"

/* Takes item over. The time and the id give its place, which stays when others come and go. */
void paging_add(json_t *list, const char *time, const char *id, json_t *item);
void paging_answer(struct request *request, json_t *list, bool newest_first);
/* Leaves *number as it is if the parameter is missing. */
bool query_number(struct request *request, const char *name, uint64_t max, uint64_t *number);
