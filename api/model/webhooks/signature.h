/* Standard Webhooks' symmetric signatures. */
#pragma once

#include "lib/base/buffer.h"

/* "whsec_" and base64. The caller frees it. */
char *signature_draw_secret(void);
/* Appends " v1," and the signature. */
void signature_append(struct buffer *out, const char *secret, const char *id, uint64_t timestamp,
		      const char *body);
