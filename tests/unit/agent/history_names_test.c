#include "guest-agent/commands/history_names.h"

#include "tests/unit/test.h"

TEST(histories_are_known_by_their_names)
{
	static const char *const paths[] = {
		".bash_history",
		".bash_history.bak",
		".rediscli_history",
		".histfile",
		".octave_hist",
		".viminfo",
		".zsh_history.1",
		".psql_history-shop",
		".Rapp.history",
		".aider.chat.history.md",
		".cache/deno/deno_history.txt",
		".histdb/zsh-history.db-wal",
		".config/tool/.history",
		".ghc/ghci_history",
		".claude/history.jsonl",
		".config/nushell/history.txt",
		".local/share/fish/fish_history",
		".local/state/bash/history",
		".ipython/profile_default/history.sqlite-journal",
		".julia/logs/repl_history.jl",
		".local/share/powershell/PSReadLine/ConsoleHost_history.txt",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		ck_assert_msg(history_is_in_home(paths[i]), "%s", paths[i]);
}

TEST(data_programs_and_temporary_files_are_no_histories)
{
	static const char *const paths[] = {
		"history",
		"order_history",
		"app/.deploy_history",
		".whistle",
		".zsh_history.new",
		".zsh_history.LOCK",
		".bash_history-00042.tmp",
		".tool/history.py",
		".tool/prehistory",
		".bot/trade_history.db",
		".bot/trade_history.sqlite-wal",
		".bot/price-history.jsonl",
		".local/share/shop/order_history.txt",
		".bot/trades.history",
		".config/opera/History",
		".trade_history.db",
		".price_history.csv",
		".history_backup.tar.gz",
		".bash_history_sync.sh",
		".local/bin/history",
		".conda/envs/a/conda-meta/history",
		".oh-my-zsh/lib/history.zsh",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		ck_assert_msg(!history_is_in_home(paths[i]), "%s", paths[i]);
}
