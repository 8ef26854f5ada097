#include "api/core/unlisted.h"

#include "api/model/objects/scopes.h"

/* The audit log knows them by their fronts' routes. Those for a template only admit and record. */
static struct operation unlisted[] = {
	{ "setLifetime", "POST", "/sandboxes/{}/timeout", op_set_lifetime, SCOPE_LIFECYCLE,
	  .status = 204 },
	{ "grantAccess", "POST", "/sandboxes/{}/connect", op_permit, SCOPE_READ, .status = 204 },
	{ "changeVolumeFile", "PATCH", "/volumecontent/{}/path", op_change_file, SCOPE_VOLUMES,
	  TRAIT_WHOLE_ACCOUNT | TRAIT_PLACED, .status = 204 },
	{ "keepUpload", "PUT", "/templates/{}/files/{}", op_keep_upload, SCOPE_IMAGES,
	  TRAIT_WHOLE_ACCOUNT | TRAIT_STREAMS_BODY, .status = 200 },
	{ "readTemplates", "GET", "/templates", op_permit, SCOPE_READ, .status = 204 },
	{ "planBuild", "POST", "/v3/templates", op_permit, SCOPE_IMAGES | SCOPE_CREATE | SCOPE_EXEC,
	  TRAIT_WHOLE_ACCOUNT, .status = 204 },
	{ "changeTemplate", "POST", "/templates/{}", op_permit, SCOPE_IMAGES, TRAIT_WHOLE_ACCOUNT,
	  .status = 204 },
	{ "startDesktop", "POST", "/desktop/open", op_start_desktop, SCOPE_EXEC, .status = 200 },
	{ "viewDesktop", "GET", "/desktop/stream", op_view_desktop, SCOPE_EXEC, .status = 101 },
};

struct operation *operation_of_any_front(const char *id)
{
	for (size_t i = 0; i < ARRAY_SIZE(unlisted); i++)
		if (text_equal(unlisted[i].id, id))
			return &unlisted[i];
	return operation_named(id);
}
