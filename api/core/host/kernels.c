#include "api/core/host/upload.h"
#include "api/node/node.h"

static int put(struct call *call, struct error *err)
{
	autofree int *uploaded = call->context;
	autoclose int fd = *uploaded;

	return kernel_put(text_field(call->input, "kernel"), fd, err);
}

static void on_uploaded(struct call *call, int fd)
{
	call->context = memcpy(xcalloc(1, sizeof(fd)), &fd, sizeof(fd));
	call_start_job(call, put, NULL);
}

void op_put_kernel(struct call *call)
{
	upload_begin(call, "a kernel", 1, on_uploaded);
}

static int list(struct call *call, struct error *err)
{
	call->result = json_pack("{so}", "kernels", kernels_list());
	return 0;
}

void op_list_kernels(struct call *call)
{
	call_start_job(call, list, NULL);
}

static int delete_file(struct call *call, struct error *err)
{
	return kernel_remove(text_field(call->input, "kernel"), err);
}

void op_delete_kernel(struct call *call)
{
	call_start_job(call, delete_file, NULL);
}
