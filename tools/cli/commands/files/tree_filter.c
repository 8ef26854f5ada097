#include "tools/cli/commands/files/tree_filter.h"

#include "lib/archive/path_pattern.h"
#include "tools/cli/client/client.h"
#include "tools/cli/local/git_ignore.h"

int tree_filter_open(struct tree_filter *filter, const struct args *args, const char *folder,
		     struct error *err)
{
	*filter = (struct tree_filter){ .patterns = json_object_get(args->named, "exclude") };
	if (!json_object_get(args->named, "gitignore"))
		return 0;
	filter->ignored = json_object();
	return git_ignore_list(folder, filter->ignored, err);
}

bool tree_filter_leaves_out(void *context, const char *name, bool is_folder)
{
	const struct tree_filter *filter = context;

	for (size_t i = 0; i < json_array_size(filter->patterns); i++)
		if (path_pattern_excludes(json_string_value(json_array_get(filter->patterns, i)),
					  name, is_folder))
			return true;
	return json_object_get(filter->ignored, name);
}

void tree_filter_add_parameters(const struct args *args, struct buffer *parameters)
{
	autojson json_t *fields = json_pick(args->named, (const char *const[]){ "exclude", NULL });

	client_add_parameters(parameters, fields);
}
