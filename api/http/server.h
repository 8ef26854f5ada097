/*
 * HTTP/1.1 on bufferevents. Bodies stream in both directions, each side pushing back on the other,
 * so memory does not grow with their size.
 */
#pragma once

#include <event2/bufferevent.h>
#include <openssl/types.h>
#include <sys/queue.h>

#include "lib/base/error.h"
#include "lib/proto/http.h"

/* From the last answer, or the connection's start, until a request is there to be handled. */
#define HTTP_REQUEST_SECONDS 60
/* With this much waiting to be sent, exchange_is_congested says so. */
#define HTTP_OUTPUT_HIGH (256 * KIB)

struct exchange;

/* Any of these may be NULL. None is called once the answer is finished. */
struct exchange_ops {
	/* There is more in request.body, which the handler may consume; or that is complete. */
	void (*on_body)(struct exchange *exchange, bool complete);
	void (*on_drained)(struct exchange *exchange);
	/* The client has gone. The exchange must not be used again. */
	void (*on_abandoned)(struct exchange *exchange);
};

/* What the API knows of a request for as long as it lasts. */
struct exchange_tag {
	char key_id[17], pass_id[17];
	int64_t audit_serial;
	char subject[17], subject_name[256]; /* what it has acted on */
	int64_t concerned_account;	     /* another one, for an operator's request */
	bool has_outcome;
	unsigned status;
};

/* One request and its answer. */
struct exchange {
	struct http_parser request;
	const struct exchange_ops *ops;
	void *context;	    /* the handler's */
	bool answers_bytes; /* an answer has begun that has no room for an error */
	struct exchange_tag tag;
	const struct exchange *outer; /* the request that the daemon makes this one for, if any */
};

/* Called once the head is there. It answers, or sets ops and answers later. */
typedef void http_handler(void *context, struct exchange *exchange);

struct http_server {
	http_handler *handle;
	void *context;
	long request_seconds;
	/* For a server that faces the internet. Each is off if it is zero. */
	SSL_CTX *(*get_tls)(void *context);
	long stall_seconds;	  /* for a client to go on with a slow body, or to read on */
	unsigned connections_max; /* beyond that, the one that has been idle longest goes */
	/* May be NULL. The status is 0 if the client has left without one. */
	void (*on_outcome)(struct exchange *exchange, unsigned status);

	struct event_base *base;
	unsigned connection_count;
	LIST_HEAD(, connection) connections;
	TAILQ_HEAD(, connection) idle; /* with no request, or with one that is not complete */
};

/* server has its settings already. With no listener, it has only the connections that it adopts. */
void http_server_start(struct http_server *server, struct event_base *base, int listen_fd);
void http_server_adopt(struct http_server *server, int fd);
/* Closes the connections that is_doomed picks, or with NULL all. Not from within a handler. */
void http_server_cut(struct http_server *server,
		     bool (*is_doomed)(void *context, const struct exchange *exchange),
		     void *context);

/* Lifts the time limit on the request, for a body that is a stream. */
void exchange_allow_slow_body(struct exchange *exchange);
void exchange_hold_body(struct exchange *exchange, bool hold);

/* A whole answer. headers is NULL, or lines that each end in CR LF. */
void exchange_answer(struct exchange *exchange, unsigned status, const char *headers,
		     const void *body, size_t len);
/* The same for a large body, which it takes over instead of copying it. */
void exchange_answer_taking(struct exchange *exchange, unsigned status, const char *headers,
			    struct buffer *body);
/* Or one in pieces. */
void exchange_begin(struct exchange *exchange, unsigned status, const char *headers);
/* The same with no chunks: the headers give the length, or the answer has no body. */
void exchange_begin_sized(struct exchange *exchange, unsigned status, const char *headers);
void exchange_write(struct exchange *exchange, const void *data, size_t len);
void exchange_finish(struct exchange *exchange);
/* Closes after what was written and leaves it unterminated, so that the client sees the break. */
void exchange_break(struct exchange *exchange);
/* For an answer that has begun with 200, and has come to another end. */
void exchange_correct_outcome(struct exchange *exchange, unsigned status);

/* Answers 101 to a request that is complete, and gives the socket. The exchange is gone. */
struct bufferevent *exchange_switch_protocols(struct exchange *exchange, const char *headers);
/* The outermost one, which a client has sent. */
const struct exchange *exchange_of_client(const struct exchange *exchange);
/* The client's address as text, for as long as the exchange lasts. */
const char *exchange_peer(const struct exchange *exchange);
bool exchange_is_tls(const struct exchange *exchange);
bool exchange_has_begun(const struct exchange *exchange);
/* For an answer that should not wait for what its handler does next. */
void exchange_send_now(struct exchange *exchange);
bool exchange_is_congested(const struct exchange *exchange);
