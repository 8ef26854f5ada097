/* What the daemon's MCP server and 'sbx mcp' both know of that protocol. */
#pragma once

#include "lib/base/fields.h"

#define MCP_META_PREFIX "io.modelcontextprotocol/"

enum rpc_code {
	RPC_MALFORMED = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_SUCH_METHOD = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL = -32603,
	RPC_HEADER_MISMATCH = -32020,
	RPC_UNSUPPORTED_VERSION = -32022,
};

/* A whole message. id is NULL if it could not be read. */
json_t *rpc_error(json_t *id, enum rpc_code code, const char *message);
/* The version that a request names, or NULL for one that follows a handshake. */
const char *mcp_version_in(const json_t *params);
