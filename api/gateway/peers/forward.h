/* The asking side of a call that another node carries out. api/front/peer is the other. */
#pragma once

#include "api/core/call.h"

/* As the ways' forward. */
void forward_call(struct call *call, const struct member *member,
		  void (*on_untried)(struct call *call, const struct error *why));
