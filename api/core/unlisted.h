/* Operations that the E2B front and the pages need, and that are no routes of the API. */
#pragma once

#include "api/core/call.h"

/* Ends the "sandbox"'s lifetime in "leftMs", or with none never. */
void op_set_lifetime(struct call *call);
/* Sets the "uid", "gid" and "mode" of the "path" in a "volume". */
void op_change_file(struct call *call);
/* Stores the body in a file with no name, and answers its descriptor as "fd". */
void op_keep_upload(struct call *call);
/* Does nothing but be admitted and recorded, for the "sandbox" if there is one. */
void op_permit(struct call *call);
/* For the "sandbox" of a link that has been admitted. */
void op_start_desktop(struct call *call);
void op_view_desktop(struct call *call);

/* One of these, or of the API's; or NULL. */
struct operation *operation_of_any_front(const char *id);
