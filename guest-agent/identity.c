#include "guest-agent/identity.h"

#include <fcntl.h>
#include <linux/random.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/alloc.h"
#include "lib/cleanup.h"
#include "lib/clock.h"
#include "lib/fdio.h"
#include "lib/text.h"

#define ENTROPY_MIN 32
#define ENTROPY_MAX 512
#define SCRATCH "/run/identity"

static const char *const paths[IDENTITY_FILES] = {
	[FILE_HOSTNAME] = "/etc/hostname",
	[FILE_HOSTS] = "/etc/hosts",
	[FILE_MACHINE_ID] = "/etc/machine-id",
	[FILE_RESOLV_CONF] = "/etc/resolv.conf",
};

/* A file in RAM is laid over the image's, so that a start writes nothing to the disk. */
static int cover(const char *path, struct error *err)
{
	autoclose int fd = open(SCRATCH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	struct stat st;

	if (lstat(path, &st) < 0 || !S_ISREG(st.st_mode)) {
		unlink(path);
		mknod(path, S_IFREG | 0644, 0);
	}
	/* On a read-only image that lacks the file, commands do without it. */
	if (fd < 0 || (mount(SCRATCH, path, NULL, MS_BIND, NULL) < 0 && errno != ENOENT))
		return error_set(err, errno, "provide %s", path);
	return take_fd(&fd);
}

int identity_init(struct identity *identity, struct error *err)
{
	identity->random_fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	if (identity->random_fd < 0)
		return error_set(err, errno, "open /dev/urandom");
	mkdir("/etc", 0755);
	for (unsigned i = 0; i < IDENTITY_FILES; i++) {
		/* A filesystem for each, which is out of sight once the file is in place. */
		if (mount("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "size=1m") < 0)
			return error_set(err, errno, "mount a tmpfs");
		identity->files[i] = cover(paths[i], err);
		umount2("/run", MNT_DETACH);
		if (identity->files[i] < 0)
			return -1;
	}
	return 0;
}

/* Adding alone would leave the generator on the template's key until its next reseed. */
static int reseed(int random_fd, struct wire_field entropy, struct error *err)
{
	autofree struct rand_pool_info *pool = xcalloc(1, sizeof(*pool) + entropy.len);

	pool->entropy_count = entropy.len * 8;
	pool->buf_size = entropy.len;
	memcpy(pool->buf, entropy.data, entropy.len);
	if (ioctl(random_fd, RNDADDENTROPY, pool) < 0 || ioctl(random_fd, RNDRESEEDCRNG) < 0)
		return error_set(err, errno, "reseed the kernel's generator");
	return 0;
}

static int rewrite(struct identity *identity, enum identity_file file, const char *before,
		   const char *value)
{
	autofree char *text = xasprintf("%s%s\n", before, value);
	int fd = identity->files[file];

	return pwrite_full(fd, text, strlen(text), 0) < 0 ? -1 : ftruncate(fd, strlen(text));
}

static int set_names(struct identity *identity, const char *hostname, const char *machine_id,
		     struct error *err)
{
	static const char hosts[] = "127.0.0.1\tlocalhost\n"
				    "::1\tlocalhost ip6-localhost ip6-loopback\n"
				    "127.0.1.1\t";
	char current[65] = "";

	gethostname(current, sizeof(current) - 1);
	/* The same name again keeps what the sandbox has added to /etc/hosts. */
	if ((!identity->applied || !text_equal(current, hostname)) &&
	    (sethostname(hostname, strlen(hostname)) < 0 ||
	     rewrite(identity, FILE_HOSTNAME, "", hostname) < 0 ||
	     rewrite(identity, FILE_HOSTS, hosts, hostname) < 0))
		return error_set(err, errno, "set the host name");
	if (rewrite(identity, FILE_MACHINE_ID, "", machine_id) < 0)
		return error_set(err, errno, "set the machine id");
	return 0;
}

int identity_apply(struct identity *identity, const struct wire_frame *start, struct error *err)
{
	struct wire_field entropy = wire_get(start, WIRE_TAG_ENTROPY);
	uint64_t now = wire_get_number(start, WIRE_TAG_TIME_NS);
	autofree char *hostname = wire_get_text(start, WIRE_TAG_HOSTNAME);
	autofree char *machine_id = wire_get_text(start, WIRE_TAG_MACHINE_ID);

	if (entropy.len < ENTROPY_MIN || entropy.len > ENTROPY_MAX || !now || !hostname ||
	    !text_is_name(hostname, 64, "-._") || !machine_id || !text_is_name(machine_id, 32, ""))
		return error_set(err, 0,
				 "a start needs 32 to 512 bytes of entropy, the time, a host name "
				 "and a machine id");
	if (clock_settime(CLOCK_REALTIME, &(struct timespec){ now / NS_PER_S, now % NS_PER_S }) < 0)
		return error_set(err, errno, "set the clock");
	if (reseed(identity->random_fd, entropy, err) < 0 ||
	    set_names(identity, hostname, machine_id, err) < 0)
		return -1;

	struct wire_field variable;

	buffer_free(&identity->environment);
	for (size_t cursor = 0; wire_next(start, WIRE_TAG_ENV, &cursor, &variable);)
		wire_put(&identity->environment, WIRE_TAG_ENV, variable.data, variable.len);
	identity->applied = true;
	return 0;
}
