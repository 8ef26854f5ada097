#include "api/node/vm/lesson.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "api/base/loop.h"
#include "api/node/parts.h"
#include "api/node/vm/learnt.h"
#include "lib/proto/disk_range.h"

#define LOG_SIZE (READ_LOG_MAX * sizeof(struct disk_range))
#define LOOKS 60
#define LOOK_S 2
#define EMULATED_LOOK_S 5

struct lesson {
	LIST_ENTRY(lesson) link;
	struct node *node;
	struct sandbox_spec spec;
	int log, pidfd;

	char *template;
	lesson_handler *on_reads;
	struct event *look;
	unsigned looks;
	uint64_t offset; /* in the log */
	struct buffer reads;
	uint64_t bytes; /* that those cover */
};

/* Its choice of blocks could spell out secrets that its network policy keeps in. */
static bool may_teach(const struct sandbox_spec *spec)
{
	bool keeps_secrets_in = spec->environment.grant && !policy_is_open(&spec->network);

	return !spec->monitoring_off && !keeps_secrets_in;
}

struct lesson *lesson_new(struct machine *machine)
{
	/* The agent preloads all of the built-in image that matters. */
	if (!machine->node->settings->template_cache || !may_teach(machine->spec) ||
	    text_equal(machine->spec->image_id, BASE_IMAGE))
		return NULL;

	autoclose int log = memfd_create("reads", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (log < 0 || ftruncate(log, LOG_SIZE) < 0 ||
	    fcntl(log, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
		return NULL;
	optional_set(&machine->read_log, fcntl(log, F_DUPFD_CLOEXEC, 0));

	struct lesson *lesson = xcalloc(1, sizeof(*lesson));

	*lesson = (struct lesson){
		.node = machine->node, spec_of_template(machine->spec), take_fd(&log), -1
	};
	return lesson;
}

void lesson_begin(struct lesson *lesson, struct machine *machine)
{
	optional_set(&machine->read_log, -1);
	if (lesson)
		lesson->pidfd = fcntl(machine->pidfd, F_DUPFD_CLOEXEC, 0);
}

static void end(struct lesson *lesson)
{
	if (lesson->look) {
		LIST_REMOVE(lesson, link);
		event_free(lesson->look);
	}
	close_fd(&lesson->log);
	close_fd(&lesson->pidfd);
	spec_free(&lesson->spec);
	buffer_free(&lesson->reads);
	free(lesson->template);
	free(lesson);
}

/* Tells whether there were any. The log's zeroes are what has not been written yet. */
static bool take_new_reads(struct lesson *lesson)
{
	uint64_t before = lesson->offset;
	struct disk_range some[256];
	ssize_t len;

	while ((len = pread(lesson->log, some, sizeof(some), lesson->offset)) > 0) {
		size_t count = 0;

		for (; count < len / sizeof(*some) && some[count].len; count++)
			lesson->bytes += some[count].len;
		buffer_append(&lesson->reads, some, count * sizeof(*some));
		lesson->offset += count * sizeof(*some);
		if (count < ARRAY_SIZE(some))
			break;
	}
	return lesson->offset > before;
}

static void on_look(evutil_socket_t fd, short what, void *context)
{
	struct lesson *lesson = context;
	bool is_over = what & EV_READ || ++lesson->looks == LOOKS;
	bool is_reading = take_new_reads(lesson);

	if ((is_over || !is_reading) && lesson->bytes >= LEARNT_NEWS_MIN) {
		lesson->on_reads(lesson->node, lesson->template, &lesson->spec, &lesson->reads);
		buffer_free(&lesson->reads);
		lesson->bytes = 0;
	}
	if (is_over)
		end(lesson);
}

void lesson_watch(struct lesson *lesson, const char *template, lesson_handler *on_reads)
{
	struct node *node = lesson->node;

	if (lesson->pidfd < 0 || node->is_stopping) {
		end(lesson);
		return;
	}
	lesson->template = xstrdup(template);
	lesson->on_reads = on_reads;
	lesson->look = event_new(loop_base(), lesson->pidfd, EV_READ | EV_PERSIST, on_look, lesson);
	event_add(lesson->look,
		  &(struct timeval){ .tv_sec = node->host->emulated ? EMULATED_LOOK_S : LOOK_S });
	LIST_INSERT_HEAD(&node->lessons, lesson, link);
}

void lessons_end(struct node *node, const char *prefix)
{
	for (struct lesson *next, *lesson = LIST_FIRST(&node->lessons); lesson; lesson = next) {
		next = LIST_NEXT(lesson, link);
		if (text_after(lesson->template, prefix))
			end(lesson);
	}
}
