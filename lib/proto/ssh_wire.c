#include "lib/proto/ssh_wire.h"

#include <arpa/inet.h>

#include "lib/base/text.h"

void ssh_put_number(struct buffer *out, uint32_t value)
{
	buffer_append(out, &(uint32_t){ htonl(value) }, sizeof(value));
}

void ssh_put_string(struct buffer *out, const void *data, size_t len)
{
	ssh_put_number(out, len);
	buffer_append(out, data, len);
}

void ssh_put_text(struct buffer *out, const char *text)
{
	ssh_put_string(out, text, strlen(text));
}

void ssh_put_public_key(struct buffer *out, const uint8_t key[SSH_KEY_SIZE])
{
	ssh_put_text(out, SSH_KEY_TYPE);
	ssh_put_string(out, key, SSH_KEY_SIZE);
}

void ssh_format_public_key(struct buffer *out, const uint8_t key[SSH_KEY_SIZE])
{
	autobuffer struct buffer blob = { 0 };

	ssh_put_public_key(&blob, key);
	buffer_printf(out, SSH_KEY_TYPE " ");
	base64_encode(out, blob.data, blob.len);
}
