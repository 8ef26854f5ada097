#include "lib/proto/walls.h"

#include <linux/landlock.h>
#include <sys/syscall.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static const char *const names[] = {
	"seccomp", "uid", "namespaces", "cgroup", "landlock", "limits"
};

int walls_parse(const char *list, unsigned *walls, struct error *err)
{
	autofree char *copy = xstrdup(list);

	for (char *rest, *name = strtok_r(copy, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest)) {
		size_t i = 0;

		while (i < ARRAY_SIZE(names) && !text_equal(names[i], name))
			i++;
		if (i == ARRAY_SIZE(names)) {
			autofree char *all = walls_format(WALLS_ALL);

			return error_set(err, 0, "there is no protection \"%s\"; they are %s", name,
					 all);
		}
		*walls |= BIT(i);
	}
	return 0;
}

char *walls_format(unsigned walls)
{
	autobuffer struct buffer list = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (walls & BIT(i))
			buffer_printf(&list, "%s%s", list.len ? "," : "", names[i]);
	return xstrdup(buffer_text(&list));
}

json_t *walls_to_json(unsigned walls)
{
	json_t *list = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (walls & BIT(i))
			json_array_append_new(list, json_string(names[i]));
	return list;
}

int landlock_version(void)
{
	int version =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	return MAX(version, 0);
}
