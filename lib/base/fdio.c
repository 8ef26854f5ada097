#include "lib/base/fdio.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

int pread_full(int fd, void *data, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pread(fd, (char *)data + done, len - done, offset + done));

		if (n == 0)
			errno = ENODATA;
		if (n <= 0)
			return -1;
		done += n;
	}
	return 0;
}

int pwrite_full(int fd, const void *data, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			pwrite(fd, (const char *)data + done, len - done, offset + done));

		if (n < 0)
			return -1;
		done += n;
	}
	return 0;
}

int write_full(int fd, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, len - done));

		if (n >= 0)
			done += n;
		else if (errno != EAGAIN || wait_for_fd(fd, POLLOUT, UINT64_MAX) < 0)
			return -1;
	}
	return 0;
}

int read_to_end(int fd, struct buffer *out, size_t limit)
{
	for (size_t total = 0; total <= limit;) {
		size_t chunk = MAX(4096, total);
		ssize_t n = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, chunk), chunk));

		if (n <= 0)
			return n;
		buffer_commit(out, n);
		total += n;
	}
	errno = EFBIG;
	return -1;
}

int read_file_at(int dir_fd, const char *path, struct buffer *out, size_t limit)
{
	autoclose int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : read_to_end(fd, out, limit);
}

char *read_line_at(int dir_fd, const char *name)
{
	autobuffer struct buffer text = { 0 };

	if (read_file_at(dir_fd, name, &text, 4096) < 0)
		return NULL;
	return xstrndup(buffer_text(&text), strcspn(buffer_text(&text), "\r\n"));
}

int write_text_at(int dir_fd, const char *path, const char *text)
{
	autoclose int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : write_full(fd, text, strlen(text));
}

int replace_file_at(int dir_fd, const char *path, const void *data, size_t len, mode_t mode)
{
	autofree char *fresh = xasprintf("%s.new", path);

	unlinkat(dir_fd, fresh, 0);
	autoclose int fd = openat(dir_fd, fresh, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0 || fchmod(fd, mode) < 0 || write_full(fd, data, len) < 0)
		return -1;
	return renameat(dir_fd, fresh, dir_fd, path);
}

int file_in_memory(const void *data, size_t len)
{
	autoclose int fd = memfd_create("input", MFD_CLOEXEC);

	return fd < 0 || pwrite_full(fd, data, len, 0) < 0 ? -1 : take_fd(&fd);
}

int wait_for_fd(int fd, short events, uint64_t deadline_ns)
{
	struct pollfd entry = { .fd = fd, .events = events };
	int ready = TEMP_FAILURE_RETRY(poll(&entry, 1, clock_ms_until(deadline_ns)));

	if (ready == 0)
		errno = ETIMEDOUT;
	return ready > 0 ? 0 : -1;
}

int set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

int64_t file_size(int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return -1;
	if (S_ISREG(st.st_mode))
		return st.st_size;
	if (S_ISBLK(st.st_mode))
		return lseek(fd, 0, SEEK_END);
	errno = S_ISDIR(st.st_mode) ? EISDIR : ESPIPE;
	return -1;
}

void fill_standard_descriptors(void)
{
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
}

void close_all_but(const int *kept, size_t count)
{
	for (unsigned from = 3;;) {
		unsigned next = ~0u;

		for (size_t i = 0; i < count; i++)
			if ((unsigned)kept[i] >= from)
				next = MIN(next, (unsigned)kept[i]);
		if (next > from)
			close_range(from, next - 1, 0);
		if (next == ~0u)
			return;
		from = next + 1;
	}
}
