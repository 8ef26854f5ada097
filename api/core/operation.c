#include "api/core/operation.h"

#include "lib/base/embed.h"
#include "lib/base/text.h"

EMBED_FILE(catalog_text, "build/gen/catalog.json")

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

struct operation *operation_named(const char *id)
{
	for (struct operation *operation = operations; operation->id; operation++)
		if (text_equal(operation->id, id))
			return operation;
	return NULL;
}

json_t *operation_schema(struct operation *operation)
{
	if (!operation->schema && operation->schema_text)
		operation->schema = json_loads(operation->schema_text, 0, NULL);
	return operation->schema;
}
