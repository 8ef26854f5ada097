#include "tests/unit/test.h"
#include "tools/cli/client/hints.h"

static const struct {
	const char *path, *message, *command;
} refusals[] = {
	{ "/v1/sandboxes/web/exec", "sandbox web is not running but stopped", "sbx resume" },
	{ "/v1/sandboxes", "\"image\" names none that is here", "sbx image pull" },
	{ "/v1/run", "\"sandbox.kernel\" names none that is here", "sbx kernel import" },
	{ "/v1/sandboxes/web/desktop/links", "its image has no desktop",
	  "sbx image build desktop" },
	{ "/v1/execute", "this account has no image \"code\"", "sbx image build code" },
};

TEST_EACH(a_refusal_gets_the_command_that_helps, ARRAY_SIZE(refusals))
{
	const char *hint = hint_for(refusals[variant].path, refusals[variant].message) ?: "";

	assert_contains(hint, refusals[variant].command);
}

TEST(other_refusals_get_no_hint)
{
	ck_assert_ptr_null(hint_for("/v1/sandboxes/web", "there is no sandbox web"));
}
