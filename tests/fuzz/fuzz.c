#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define TARGETS_MAX 16
#define WATCHED_FDS 256

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);
ssize_t __wrap_getrandom(void *data, size_t len, unsigned flags);
void __wrap_log_line(const char *format, ...);

static const struct fuzz_target *targets[TARGETS_MAX], *chosen;
static unsigned target_count;
static const char *seed_folder;
static struct buffer seed;
static uint64_t random_state;

/* So that an input does the same each time. */
ssize_t __wrap_getrandom(void *data, size_t len, unsigned flags)
{
	for (size_t i = 0; i < len; i += sizeof(random_state)) {
		random_state = random_state * UINT64_C(0x9e3779b97f4a7c15) + 1;
		memcpy((char *)data + i, &random_state, MIN(len - i, sizeof(random_state)));
	}
	return len;
}

/* Most inputs would be worth a line in the log. */
void __wrap_log_line(const char *format, ...)
{
}

void fuzz_register(const struct fuzz_target *target)
{
	require(target_count < TARGETS_MAX);
	targets[target_count++] = target;
}

const uint8_t *input_next_step(struct input *input, struct step *step)
{
	if (input->len < sizeof(*step))
		return NULL;

	const uint8_t *bytes = input->data + sizeof(*step);

	memcpy(step, input->data, sizeof(*step));
	input->len -= sizeof(*step);
	step->len = MIN(step->len, input->len);
	input->len -= step->len;
	input->data = bytes + step->len;
	return bytes;
}

void seed_bytes(const void *data, size_t len)
{
	buffer_append(&seed, data, len);
}

void seed_text(const char *text)
{
	for (; *text; text++)
		seed_bytes(*text == '\'' ? "\"" : text, 1);
}

void seed_add_step(struct step step, const void *data)
{
	seed_bytes(&step, sizeof(step));
	seed_bytes(data, step.len);
}

void seed_finish(void)
{
	static unsigned count;
	autofree char *path = xasprintf("%s/seed-%02u", seed_folder, count++);
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	require(write_full(fd, seed.data, seed.len) == 0);
	buffer_free(&seed);
}

int fuzz_file(const void *data, size_t len)
{
	int fd = memfd_create("fuzz", MFD_CLOEXEC);

	require(fd >= 0 && pwrite_full(fd, data, len, 0) == 0);
	return fd;
}

int fuzz_listener(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr unnamed = { AF_UNIX };

	require(bind(fd, &unnamed, sizeof(unnamed.sa_family)) == 0 && listen(fd, 1) == 0);
	return fd;
}

static unsigned count_open_fds(void)
{
	struct pollfd fds[WATCHED_FDS];
	unsigned count = 0;

	for (int fd = 0; fd < WATCHED_FDS; fd++)
		fds[fd] = (struct pollfd){ .fd = fd };
	require(TEMP_FAILURE_RETRY(poll(fds, WATCHED_FDS, 0)) >= 0);
	for (int fd = 0; fd < WATCHED_FDS; fd++)
		count += !(fds[fd].revents & POLLNVAL);
	return count;
}

/* libFuzzer leaves options that start with two dashes to us. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = "";

	for (int i = 1; i < *argc; i++) {
		name = text_after((*argv)[i], "--target=") ?: name;
		seed_folder = text_after((*argv)[i], "--write-seeds=") ?: seed_folder;
	}
	for (unsigned i = 0; i < target_count; i++)
		if (text_equal(targets[i]->name, name))
			chosen = targets[i];
	if (!chosen) {
		fprintf(stderr, "Choose one of these:\n");
		for (unsigned i = 0; i < target_count; i++)
			fprintf(stderr, "  --target=%s\n", targets[i]->name);
		exit(2);
	}
	json_object_seed(1);
	signal(SIGPIPE, SIG_IGN);
	if (chosen->set_up)
		chosen->set_up();
	if (seed_folder)
		chosen->make_seeds();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	unsigned fds_before = count_open_fds();

	random_state = 1;
	chosen->run(&(struct input){ data, len });
	require(count_open_fds() == fds_before);
	return 0;
}
