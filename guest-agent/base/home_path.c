#include "guest-agent/base/home_path.h"

#include <ctype.h>
#include <limits.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define HOME_IS "HOME="

char *home_path_variable(const struct wire_frame *defaults)
{
	const size_t skipped = strlen(HOME_IS);
	struct wire_field field, last = { 0 };

	for (size_t cursor = 0; wire_next(defaults, WIRE_TAG_ENV, &cursor, &field);)
		if (field.len > skipped && memcmp(field.data, HOME_IS, skipped) == 0)
			last = field;
	return last.data ? xstrndup(last.data + skipped, last.len - skipped) : NULL;
}

static bool starts_with_home(const char *path)
{
	if (*path != '~')
		return false;

	autofree char *user = xstrndup(path + 1, strcspn(path + 1, "/"));

	/* The "~$draft.docx" of an editor is a file. */
	return !*user || (text_is_name(user, LOGIN_NAME_MAX, "-_.") && !isdigit((uint8_t)*user));
}

bool home_path_is_bare(const char *path)
{
	const char *rest = strchrnul(path, '/');

	return starts_with_home(path) && !rest[strspn(rest, "/")];
}

char *home_path_expand(const char *path, const char *own_home, struct error *err)
{
	if (!starts_with_home(path))
		return xstrdup(path);

	const char *rest = strchrnul(path, '/');
	autofree char *user = xstrndup(path + 1, rest - path - 1);
	struct account account = { .home = own_home };

	if (*user && account_find(user, &account, err) < 0) {
		error_remedy(err, "write ./~%s for a file of that name", user);
		return NULL;
	}
	return xasprintf("%s%s", *rest && text_equal(account.home, "/") ? "" : account.home, rest);
}

int home_path_enter_default(const struct account *account, const struct wire_frame *defaults)
{
	autofree char *given = wire_get_text(defaults, WIRE_TAG_CWD);
	autofree char *home = home_path_variable(defaults);
	struct error ignored;
	autofree char *directory =
		given ? home_path_expand(given, home ?: account->home, &ignored) : NULL;

	return chdir(directory ?: account->home);
}
