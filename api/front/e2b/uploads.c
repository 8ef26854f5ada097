#include "api/front/e2b/uploads.h"

#include <fcntl.h>
#include <unistd.h>

#include "api/front/e2b/handlers.h"
#include "api/front/e2b/tokens.h"
#include "api/front/e2b/transfer.h"
#include "lib/base/fdio.h"

#define HASH_LENGTH_MAX 128
#define KEPT_MS (UINT64_C(3600) * 1000)
/* Of one account. Together they are a build's context. */
#define UPLOADS_MAX 256
#define UPLOADS_GIB_MAX 8

struct kept_upload {
	LIST_ENTRY(kept_upload) link;
	struct job job;
	int64_t account;
	char hash[HASH_LENGTH_MAX + 1];
	int fd;
	uint64_t size;
	struct event *timer;
};

static LIST_HEAD(, kept_upload) uploads;

static int close_file(struct job *job, struct error *err)
{
	close(container_of(job, struct kept_upload, job)->fd);
	return 0;
}

static void on_closed(struct job *job, const struct error *failure)
{
	free(container_of(job, struct kept_upload, job));
}

static void drop(evutil_socket_t fd, short what, void *context)
{
	struct kept_upload *upload = context;

	LIST_REMOVE(upload, link);
	event_free(upload->timer);
	upload->job = (struct job){ close_file, .done = on_closed };
	job_start(&upload->job);
}

/* With no hash, any of the account's. */
static struct kept_upload *find(int64_t account, const char *hash)
{
	struct kept_upload *upload;

	LIST_FOREACH(upload, &uploads, link)
		if (upload->account == account && (!hash || text_equal(upload->hash, hash)))
			break;
	return upload;
}

void uploads_drop(int64_t account)
{
	for (struct kept_upload *upload; (upload = find(account, NULL));)
		drop(-1, 0, upload);
}

int uploads_open(const struct request *request, const char *hash)
{
	const struct kept_upload *upload = find(request->caller.account.serial, hash);

	return upload ? fcntl(upload->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static char *kind_of(const struct request *request)
{
	return xasprintf("upload %s", request->in_path[1]);
}

/* The token's subject is the time at which it ends. */
bool uploads_admit(struct request *request)
{
	autofree char *kind = kind_of(request);
	char end[MACHINE_ID_SIZE];

	return (token_admit(request, kind, text_field(request->query, "token"), end) &&
		strtoull(end, NULL, 16) > clock_wall_ns()) ||
	       request_refuse(request, 404, "there is no such upload");
}

void e2b_offer_upload(struct request *request)
{
	const char *hash = request->in_path[1];
	struct kept_upload *upload;
	autofree char *kind = kind_of(request),
		      *end = xasprintf("%016" PRIx64, clock_wall_ns() + KEPT_MS * NS_PER_MS);
	autojson json_t *token = token_make(kind, end, request->caller.key.id);

	if (!text_is_name(hash, HASH_LENGTH_MAX, "") || !request->origin) {
		request_refuse(request, 400,
			       "this needs a hash of up to 128 letters and digits, and a valid "
			       "Host header");
	} else if (succeeds(ask(request, "readTemplates", "{}"))) {
		if ((upload = find(request->caller.account.serial, hash)))
			timer_set(upload->timer, KEPT_MS);
		request_answer(
			request, 201,
			json_pack("{sb so}", "present", !!upload, "url",
				  json_sprintf("%s/templates/any/files/%s?token=%s",
					       request->origin, hash, json_string_value(token))));
	}
}

static bool has_room(struct request *request, uint64_t bytes)
{
	const struct kept_upload *each;
	unsigned count = 0;

	LIST_FOREACH(each, &uploads, link) {
		count += each->account == request->caller.account.serial;
		bytes += each->account == request->caller.account.serial ? each->size : 0;
	}
	return (count < UPLOADS_MAX && bytes <= UPLOADS_GIB_MAX * GIB) ||
	       request_refuse(
		       request, 413,
		       "an account's builds can wait with %d uploads of %d GiB in all; copy less",
		       UPLOADS_MAX, UPLOADS_GIB_MAX);
}

void e2b_take_upload(struct request *request)
{
	autostep struct step step = { 0 };

	if (!has_room(request, MIN(request->body_bytes, INT64_MAX)))
		return;
	step_open(&step, request, "keepUpload", json_pack("{si}", "maxGib", UPLOADS_GIB_MAX), NULL);
	transfer_send_body(request, &step);

	autojson json_t *kept = step_answer(&step);

	if (!kept)
		return;

	struct kept_upload *earlier = find(request->caller.account.serial, request->in_path[1]),
			   *upload = xcalloc(1, sizeof(*upload));

	if (earlier)
		drop(-1, 0, earlier);
	upload->account = request->caller.account.serial;
	upload->fd = (int)number_field(kept, "fd");
	upload->size = file_size(upload->fd);
	upload->timer = timer_new(drop, upload);
	copy_text(upload->hash, request->in_path[1]);

	bool fits = has_room(request, upload->size);

	LIST_INSERT_HEAD(&uploads, upload, link);
	timer_set(upload->timer, fits ? KEPT_MS : 0);
	if (fits)
		request_answer(request, 200, NULL);
}
