#include "api/gateway/node_certificate.h"

#include "api/http/certificate.h"
#include "api/node/node.h"

#define CHECK_INTERVAL_MS 2000
#define IDLE_CHECK_MS 60000

static struct {
	struct job job;
	struct core *core;
	SSL_CTX *current, *fresh;
	struct buffer last_read;
	uint64_t next_check_ns; /* never, while the job runs */
} certificate;

static int read_anew(struct job *job, struct error *err)
{
	struct buffer pem = { 0 }, *last = &certificate.last_read;
	int result = node_read_certificate(certificate.core->node, &pem, err);
	bool is_same =
		pem.len == last->len && memcmp(buffer_text(&pem), buffer_text(last), pem.len) == 0;

	buffer_free(last);
	*last = pem;
	if (is_same && certificate.current)
		return 0;
	return result == 0 && (certificate.fresh = certificate_load(last, err)) ? 0 : -1;
}

static void on_read(struct job *job, const struct error *failure)
{
	certificate.next_check_ns = clock_deadline(CHECK_INTERVAL_MS);
	if (failure)
		log_line("the TLS certificate stays as it was: %s", failure->text);
	if (!certificate.fresh)
		return;
	if (certificate.current)
		log_line("the TLS certificate has been replaced");
	SSL_CTX_free(certificate.current);
	certificate.current = certificate.fresh;
	certificate.fresh = NULL;
}

static void check_if_due(evutil_socket_t fd, short what, void *unused)
{
	if (certificate.next_check_ns > clock_now_ns() || certificate.core->stopping)
		return;
	certificate.next_check_ns = UINT64_MAX;
	certificate.job = (struct job){ .work = read_anew, .done = on_read };
	job_start(&certificate.job);
}

void certificate_start(struct core *core)
{
	struct error err;

	certificate.core = core;
	on_read(NULL, read_anew(NULL, &err) < 0 ? &err : NULL);
	timer_new_repeating(check_if_due, NULL, IDLE_CHECK_MS);
}

/* A connection gets the one that is there, and has the files looked at for the next. */
SSL_CTX *certificate_get(void *unused)
{
	check_if_due(-1, 0, NULL);
	return certificate.current;
}
