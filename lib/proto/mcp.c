#include "lib/proto/mcp.h"

json_t *rpc_error(json_t *id, enum rpc_code code, const char *message)
{
	return json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
			 "message", json_from_text(message));
}

const char *mcp_version_in(const json_t *params)
{
	return json_string_value(json_object_get(json_object_get(params, "_meta"),
						 MCP_META_PREFIX "protocolVersion"));
}
