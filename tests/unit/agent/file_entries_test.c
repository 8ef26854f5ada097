#include "guest-agent/files/file_entries.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "tests/unit/test.h"

static const char *const homes[] = { "~", "~/", "~//", "~root", "~root/" };

/* The path stands for target, in a folder that holds "home/kept". Gives whether that is left. */
static bool keeps_files(worker_task *task, const char *given, const char *target, struct error *err)
{
	char folder[] = "/tmp/sbx-test-XXXXXX";
	autobuffer struct buffer request = { 0 };
	struct worker worker = { .path = (char *)target, .new_path = "moved" };
	size_t frame = wire_begin(&request, WIRE_REMOVE_FILE);

	wire_put_text(&request, WIRE_TAG_PATH, given);
	wire_put_number(&request, WIRE_TAG_RECURSIVE, 1);
	wire_end(&request, frame);
	ck_assert_int_gt(wire_parse(request.data, request.len, &worker.request, err), 0);
	ck_assert(mkdtemp(folder) && chdir(folder) == 0);
	ck_assert(mkdir("home", 0700) == 0 && mkdir("home/kept", 0700) == 0);
	task(&worker, err);

	bool is_kept = rmdir("home/kept") == 0;

	rmdir("home");
	rmdir("moved/kept");
	rmdir("moved");
	rmdir(folder);
	return is_kept;
}

TEST_EACH(a_bare_tilde_does_not_remove_the_home, ARRAY_SIZE(homes))
{
	struct error err;

	ck_assert(keeps_files(file_entries_remove, homes[variant], "home", &err));
	assert_contains(err.text, "./~");
	assert_contains(err.text, "absolute path");
}

TEST_EACH(a_bare_tilde_does_not_move_the_home, ARRAY_SIZE(homes))
{
	struct error err;

	ck_assert(keeps_files(file_entries_move, homes[variant], "home", &err));
	assert_contains(err.text, "./~");
}

TEST(other_paths_with_a_tilde_are_removed)
{
	static const char *const paths[] = { "./~", "~/folder", "~root/~", "~$draft", "~1" };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		ck_assert_msg(!keeps_files(file_entries_remove, paths[i], "home", &err), "%s",
			      paths[i]);
}
