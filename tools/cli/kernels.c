#include <fcntl.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/fdio.h"
#include "lib/text.h"
#include "tools/cli/client.h"
#include "tools/cli/commands.h"

static int list(const struct client *client, bool as_json, struct error *err)
{
	struct call call = { .method = "GET", .path = "/v1/kernels" };
	json_t *kernel;
	size_t i;

	if (client_call(client, &call, err) < 0)
		return -1;

	autojson json_t *answer = call.answer;
	json_t *kernels = json_object_get(answer, "kernels");

	if (as_json)
		print_json(kernels);
	else
		json_array_foreach(kernels, i, kernel)
			puts(text_field(kernel, "name"));
	return 0;
}

static int change(const struct client *client, const char *name, const char *file,
		  struct error *err)
{
	autofree char *path = xasprintf("/v1/kernels/%s", name);
	autoclose int fd = file ? open(file, O_RDONLY | O_CLOEXEC) : -1;
	struct call call = { file ? "PUT" : "DELETE", path, .upload_fd = file ? &fd : NULL };

	if (file && (fd < 0 || file_size(fd) < 0))
		return error_set(err, errno, "open the kernel %s", file);
	if (!text_is_name(name, 63, "-_.") || *name == '.')
		return error_set(err, 0,
				 "a kernel's name is up to 63 letters, digits, '-', '_' and '.'");
	return client_call(client, &call, err);
}

int command_kernel(struct args *args, struct error *err)
{
	static const char *const verbs[] = { "ls", "rm",
					     "import" }; /* by their number of operands */
	struct client client;

	if (!text_equal(args->operands[0], verbs[args->operand_count - 1]))
		return error_set(err, 0, "expected: sbx kernel import NAME FILE, ls, or rm NAME");
	if (client_connect(&client, err) < 0)
		return -1;
	if (args->operand_count == 1)
		return list(&client, args->json, err);
	return change(&client, args->operands[1], args->operands[2], err);
}
