#include "guest-agent/identity/identity.h"

#include <fcntl.h>
#include <linux/random.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <time.h>

#include "guest-agent/files/file_entries.h"
#include "guest-agent/identity/host_keys.h"
#include "guest-agent/identity/trust.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

#define ENTROPY_MIN 32
#define ENTROPY_MAX 512
#define SCRATCH "/run/identity"

static const char *const covered[] = { "/etc/hostname", "/etc/hosts", "/etc/machine-id",
				       "/etc/resolv.conf" };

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
	return 0;
}

int identity_init(struct identity *identity, struct error *err)
{
	identity->random_fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	if (identity->random_fd < 0)
		return error_set(err, errno, "open /dev/urandom");
	mkdir("/etc", 0755);
	for (unsigned i = 0; i < ARRAY_SIZE(covered); i++) {
		/* A filesystem for each, which is out of sight once the file is in place. */
		if (mount("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "size=1m") < 0)
			return error_set(err, errno, "mount a tmpfs");

		int result = cover(covered[i], err);

		umount2("/run", MNT_DETACH);
		if (result < 0)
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

/* By its path, because systemd moves the machine id from our file in RAM to the disk. */
int identity_write_file(const char *path, const char *before, const char *value)
{
	autofree char *text = xasprintf("%s%s\n", before, value);
	autoclose int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT || errno == EROFS ? 0 : -1;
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
	     identity_write_file("/etc/hostname", "", hostname) < 0 ||
	     identity_write_file("/etc/hosts", hosts, hostname) < 0))
		return error_set(err, errno, "set the host name");
	if (identity_write_file("/etc/machine-id", "", machine_id) < 0)
		return error_set(err, errno, "set the machine id");
	return 0;
}

static void keep_defaults(struct identity *identity, const struct wire_frame *start)
{
	static const enum wire_tag tags[] = { WIRE_TAG_ENV, WIRE_TAG_USER, WIRE_TAG_CWD };
	struct wire_field field;

	buffer_free(&identity->defaults);
	trust_apply(start,
		    &identity->defaults); /* first, so that the message's own variables win */
	for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
		for (size_t cursor = 0; wire_next(start, tags[i], &cursor, &field);)
			wire_put(&identity->defaults, tags[i], field.data, field.len);
}

/* An image may name one that it lacks, and container runtimes then make it. */
static void provide_directory(const struct wire_frame *start)
{
	autofree char *directory = wire_get_text(start, WIRE_TAG_CWD);
	autofree char *user = wire_get_text(start, WIRE_TAG_USER);
	struct error ignored;

	if (directory && *directory && *directory != '~')
		file_entries_make_for(directory, user, &ignored);
}

int identity_apply(struct identity *identity, const struct wire_frame *start, struct error *err)
{
	struct wire_field entropy = wire_get(start, WIRE_TAG_ENTROPY);
	struct wire_field seed = wire_get(start, WIRE_TAG_HOST_KEY_SEED);
	bool is_new = wire_get_number(start, WIRE_TAG_NEW_MACHINE);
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
	if (seed.len == sizeof(identity->host_key_seed))
		memcpy(identity->host_key_seed, seed.data, seed.len);
	else if (is_new || !identity->applied)
		random_bytes(identity->host_key_seed, sizeof(identity->host_key_seed));
	if (is_new && host_keys_renew(identity->host_key_seed,
				      wire_get_number(start, WIRE_TAG_INIT), err) < 0)
		return -1;
	if (!identity->applied)
		provide_directory(start);
	keep_defaults(identity, start);
	identity->applied = true;
	return 0;
}
