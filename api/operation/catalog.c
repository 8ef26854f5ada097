#include "api/operation/catalog.h"

#include "lib/base/embed.h"
#include "lib/base/fields.h"
#include "lib/base/text.h"

EMBED_FILE(catalog_text, "build/operations.json")

static json_t *part(const char *name)
{
	static json_t *catalog;

	catalog = catalog ?: json_loads(catalog_text, 0, NULL);
	return json_object_get(catalog, name);
}

json_t *catalog_operations(void)
{
	return part("operations");
}

json_t *catalog_tools(void)
{
	return part("tools");
}

json_t *catalog_find(const char *method, const char *pattern)
{
	json_t *operation;
	const char *id;

	json_object_foreach(catalog_operations(), id, operation)
		if (text_equal(text_field(operation, "method"), method) &&
		    text_equal(text_field(operation, "pattern"), pattern))
			return operation;
	return NULL;
}
