#include "api/programs/helper/tls_files.h"

#include <fcntl.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define PEM_MAX (256 * KIB)

static int append_file(struct buffer *pem, const char *path, struct error *err)
{
	autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || read_to_end(fd, pem, PEM_MAX) < 0)
		return error_set(err, errno, "read %s", path);
	buffer_append(pem, "\n", 1);
	return 0;
}

int tls_files_append(const struct tls_files *files, struct buffer *pem, struct error *err)
{
	if (append_file(pem, files->certificate, err) < 0)
		return -1;
	/* Reading one file twice would put its certificates into the chain twice. */
	return strcmp(files->key, files->certificate) == 0 ? 0 : append_file(pem, files->key, err);
}

int tls_files_read(const struct tls_files *files, struct error *err)
{
	autobuffer struct buffer pem = { 0 };

	if (tls_files_append(files, &pem, err) < 0)
		return -1;

	autoclose int fd = memfd_create("tls", MFD_CLOEXEC);

	if (fd < 0 || pwrite_full(fd, pem.data, pem.len, 0) < 0)
		return error_set(err, errno, "copy the certificate");
	return take_fd(&fd);
}
