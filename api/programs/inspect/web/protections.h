/* Whether a security header has an effect in a browser. Each takes all its values, joined. */
#pragma once

#include <stdbool.h>

bool protects_transport(const char *strict_transport_security);
bool protects_content(const char *content_security_policy);
bool protects_from_sniffing(const char *content_type_options);
bool protects_from_frames(const char *content_security_policy, const char *frame_options);
bool protects_referrer(const char *referrer_policy);
