#include <fcntl.h>
#include <limits.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/commands/verbs.h"

static int list(const struct client *client, struct args *args, char **operands, struct error *err)
{
	autojson json_t *answer = client_ask(client, "GET", "/v1/kernels", NULL, err);
	json_t *kernels = json_object_get(answer, "kernels"), *kernel;
	size_t i;

	if (!answer)
		return -1;
	if (args->json)
		print_json(kernels);
	else
		json_array_foreach(kernels, i, kernel)
			puts(text_field(kernel, "name"));
	return 0;
}

static int import(const struct client *client, struct args *args, char **operands,
		  struct error *err)
{
	autofree char *path = client_path("kernels", operands[0]);
	autoclose int fd = open(operands[1], O_RDONLY | O_CLOEXEC);

	if (fd < 0 || file_size(fd) < 0)
		return error_set(err, errno, "open the kernel %s", operands[1]);
	return client_call(client, &(struct call){ "PUT", path, .upload_fd = &fd }, err);
}

static int remove_each(const struct client *client, struct args *args, char **operands,
		       struct error *err)
{
	return client_delete_each(client, "kernels", operands);
}

int command_kernel(struct args *args, struct error *err)
{
	static const struct verb verbs[] = {
		{ "import", "NAME FILE", 2, 2, import },
		{ "ls", "", 0, 0, list },
		{ "rm", "NAME...", 1, INT_MAX, remove_each },
		{ 0 },
	};

	return verbs_run("kernel", verbs, args, err);
}
