#include "api/programs/egress/link/leg.h"

#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include "api/base/loop.h"
#include "lib/base/cleanup.h"

#define READ_SIZE (64 * KIB)
#define RECORD_SIZE (16 * KIB)
#define GATHERED_MAX (6 * RECORD_SIZE)
#define READS_AT_ONCE 2
/* What the kernel may hold that is not on its way yet. */
#define UNSENT_MAX (512 * KIB)
/* A peer that has vanished is noticed after about this long, and two minutes more. */
#define IDLE_SECONDS 60
#define PROBE_SECONDS 15

static void on_edge(evutil_socket_t fd, short what, void *context)
{
	struct leg *leg = context;

	leg->may_read |= what & EV_READ || (leg->tls && SSL_want_write(leg->tls));
	leg->may_write |= !!(what & EV_WRITE);
	leg->wake(leg->context);
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

void leg_open(struct leg *leg, int fd, void (*wake)(void *context), void *context)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_MAX);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, IDLE_SECONDS);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
	leg->fd = fd;
	leg->wake = wake;
	leg->context = context;
	leg->may_read = leg->may_write = true;
	leg->event =
		event_new(loop_base(), fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_edge, leg);
	event_add(leg->event, NULL);
}

void leg_close(struct leg *leg, bool is_abrupt)
{
	if (leg->event)
		event_free(leg->event);
	if (is_abrupt && leg->fd >= 0)
		setsockopt(leg->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
	SSL_free(leg->tls);
	close_fd(&leg->fd);
	buffer_free(&leg->in);
	buffer_free(&leg->out);
	*leg = (struct leg){ .fd = -1, .has_ended = true, .is_shut = true };
}

/* OpenSSL would not return for as long as a peer sends records with no data, such as new keys. */
static long ration_reads(BIO *socket, int operation, const char *data, size_t len, int number,
			 long other_number, int result, size_t *done)
{
	struct leg *leg = (struct leg *)BIO_get_callback_arg(socket);

	if (operation != BIO_CB_READ || leg->reads_left-- > 0)
		return result;
	BIO_set_retry_read(socket);
	return -1;
}

void leg_take_tls(struct leg *leg, SSL *tls)
{
	leg->tls = tls;
	if (!tls)
		return;
	BIO_set_callback_ex(SSL_get_rbio(tls), ration_reads);
	BIO_set_callback_arg(SSL_get_rbio(tls), (char *)leg);
}

/* As read and write give it: a count, 0 at the end, or -1 with errno. */
static ssize_t outcome(const struct leg *leg, int result)
{
	if (result > 0)
		return result;

	int cause = SSL_get_error(leg->tls, result);

	errno = cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE ? EAGAIN : EPROTO;
	if (errno != EAGAIN)
		ERR_clear_error();
	return cause == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

bool leg_fill(struct leg *leg)
{
	bool has_changed = false;

	leg->reads_left = READS_AT_ONCE;
	while (leg->may_read && !leg->has_ended && leg->in.len < LEG_HIGH) {
		char *room = buffer_reserve(&leg->in,
					    leg->in.len ? RECORD_SIZE : READ_SIZE + RECORD_SIZE);
		ssize_t len =
			leg->tls ? outcome(leg, SSL_read(leg->tls, room, RECORD_SIZE))
				 : recv(leg->fd, room, leg->in.len ? RECORD_SIZE : READ_SIZE, 0);

		if (leg->reads_left < 0)
			return true;
		leg->may_read = len >= 0 || errno != EAGAIN;
		if (!leg->may_read)
			break;
		buffer_commit(&leg->in, MAX(len, 0));
		leg->has_ended = len <= 0;
		leg->has_failed |= len < 0;
		has_changed = true;
	}
	return has_changed;
}

static void send_records(struct leg *leg)
{
	BIO *gathered = SSL_get_wbio(leg->tls);

	if (BIO_flush(gathered) > 0)
		leg->has_unsent_records = false;
	else if (BIO_should_retry(gathered))
		leg->may_write = false;
	else
		leg->is_shut = leg->has_failed = true;
}

/* After a failed write, what the peer has sent can still be read. */
bool leg_flush(struct leg *leg)
{
	size_t before = leg->out.len;

	leg->has_unsent_records |= leg->tls && before;

	while (leg->out.len && leg->may_write && !leg->is_shut) {
		ssize_t len = leg->tls ? outcome(leg, SSL_write(leg->tls, leg->out.data,
								MIN(leg->out.len, MIB)))
				       : send(leg->fd, leg->out.data, leg->out.len, MSG_NOSIGNAL);

		if (len > 0)
			buffer_consume(&leg->out, len);
		else if (len < 0 && errno == EAGAIN)
			leg->may_write = false;
		else
			leg->is_shut = leg->has_failed = true;
	}
	if (leg->has_unsent_records && leg->may_write && !leg->is_shut)
		send_records(leg);
	if (leg->is_shut)
		buffer_consume(&leg->out, leg->out.len);
	return leg->out.len != before;
}

bool leg_shut(struct leg *leg)
{
	if (leg->is_shut || leg->out.len || leg->has_unsent_records || !leg->may_write)
		return false;

	/* Once it has been written, a second call would wait for the peer's. */
	bool owes_alert = leg->tls && !leg->has_failed && !leg->has_said_goodbye;
	int result = owes_alert ? SSL_shutdown(leg->tls) : 0;

	leg->has_said_goodbye = result >= 0;

	if (result < 0 && outcome(leg, result) < 0 && errno == EAGAIN)
		leg->may_write = false;
	else if (leg->tls)
		send_records(leg);
	if (!leg->may_write)
		return false;
	shutdown(leg->fd, SHUT_WR);
	leg->is_shut = true;
	return true;
}

/* One system call and one segment for several records. */
static void gather_records(SSL *tls)
{
	BIO *gathered = BIO_new(BIO_f_buffer()), *socket = SSL_get_wbio(tls);

	if (!gathered || !BIO_set_write_buffer_size(gathered, GATHERED_MAX) || !BIO_up_ref(socket))
		abort();
	SSL_set0_wbio(tls, BIO_push(gathered, socket));
}

int leg_shake_hands(struct leg *leg)
{
	leg->reads_left = INT_MAX; /* a handshake has limits of its own */

	int result = SSL_do_handshake(leg->tls);

	leg->may_read = leg->may_write = true;
	if (result > 0) {
		gather_records(leg->tls);
		return 1;
	}
	return outcome(leg, result) < 0 && errno == EAGAIN ? 0 : -1;
}

void leg_trim(struct leg *leg)
{
	if (!leg->in.len)
		buffer_free(&leg->in);
	if (!leg->out.len)
		buffer_free(&leg->out);
}

size_t leg_memory(const struct leg *leg)
{
	uint32_t info[SK_MEMINFO_VARS] = { 0 };

	getsockopt(leg->fd, SOL_SOCKET, SO_MEMINFO, info, &(socklen_t){ sizeof(info) });
	return leg->in.len + leg->out.len + info[SK_MEMINFO_RMEM_ALLOC] +
	       info[SK_MEMINFO_WMEM_QUEUED];
}
