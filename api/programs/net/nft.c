#include "api/programs/net/nft.h"

#include <nftables/libnftables.h>
#include <string.h>

/* It lasts, since closing its socket waits for a grace period in the kernel. */
static struct nft_ctx *context;

void nft_forget(void)
{
	if (context)
		nft_ctx_free(context);
	context = NULL;
}

const char *nft_run(const char *commands, struct error *err)
{
	unsigned listing_flags = NFT_CTX_OUTPUT_TERSE | NFT_CTX_OUTPUT_HANDLE;

	if (!context) {
		context = nft_ctx_new(NFT_CTX_DEFAULT);
		nft_ctx_buffer_output(context);
		nft_ctx_buffer_error(context);
	}
	nft_ctx_output_set_flags(context, strncmp(commands, "list", 4) ? 0 : listing_flags);
	if (nft_run_cmd_from_buffer(context, commands) == 0)
		return nft_ctx_get_output_buffer(context);

	const char *said = nft_ctx_get_error_buffer(context);

	/* The lines after the first quote a command, and not always the right one. */
	error_format(err, 0, "nftables: %.*s", (int)strcspn(said, "\n"), said);
	/* Its cache of the ruleset goes wrong after a failed transaction. */
	nft_forget();
	return NULL;
}
