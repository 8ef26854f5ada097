/* E2B's names under the node's domain: "api", and "PORT-SANDBOX" for any port of a sandbox. */
#pragma once

#include "api/gateway/proxy.h"

proxy_fallback e2b_serve_name;
