#include "guest-agent/base/account.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* The image's own files, read directly: a static program has no name service switch. */
static bool find_user(const char *user, struct account *account)
{
	FILE *file = fopen("/etc/passwd", "re");
	uint64_t number = 0;
	bool is_number = text_to_number(user, UINT32_MAX - 1, &number);

	*account = (struct account){ .home = "/", .uid = number, .groups = { number }, 1 };
	for (struct passwd *entry; file && (entry = fgetpwent(file));) {
		if (is_number ? entry->pw_uid != number : !text_equal(entry->pw_name, user))
			continue;
		*account = (struct account){ xstrdup(entry->pw_name),
					     xstrdup(entry->pw_dir),
					     entry->pw_uid,
					     { entry->pw_gid },
					     1 };
		break;
	}
	if (file)
		fclose(file);
	return is_number || account->name;
}

/* Adds the user's supplementary groups or, where one group is asked for, sets only that. */
static bool find_groups(const char *wanted, struct account *account)
{
	uint64_t number;

	if (wanted && text_to_number(wanted, UINT32_MAX - 1, &number)) {
		account->groups[0] = number;
		return true;
	}

	FILE *file = fopen("/etc/group", "re");
	bool found = !wanted;

	for (struct group *entry; file && (entry = fgetgrent(file));) {
		if (wanted && text_equal(entry->gr_name, wanted)) {
			account->groups[0] = entry->gr_gid;
			found = true;
		}
		for (char **member = entry->gr_mem; !wanted && account->name && *member; member++)
			if (text_equal(*member, account->name) && account->group_count < GROUPS_MAX)
				account->groups[account->group_count++] = entry->gr_gid;
	}
	if (file)
		fclose(file);
	return found;
}

int account_find(const char *user_and_group, struct account *account, struct error *err)
{
	autofree char *copy = xstrdup(user_and_group ?: "0");
	char *group = copy;
	const char *user = strsep(&group, ":");

	if (!find_user(user, account) || !find_groups(group, account))
		return error_set(err, 0, "this image has no user %s%s%s", user,
				 group ? " or no group " : "", group ?: "");
	return 0;
}

int account_become(const struct account *account, struct error *err)
{
	if (setgroups(account->group_count, account->groups) < 0 ||
	    setgid(account->groups[0]) < 0 || setuid(account->uid) < 0)
		return error_set(err, errno, "change to user %u", account->uid);
	return 0;
}
