/*
 * HTTP/1.1 on bufferevents. Bodies stream in both directions, each side pushing back on the other,
 * so memory does not grow with their size.
 */
#pragma once

#include <event2/bufferevent.h>
#include <openssl/ssl.h>
#include <sys/queue.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/proto/http.h"

/* From the last answer, or the connection's start, until a request is there to be handled. */
#define HTTP_REQUEST_SECONDS 60
/* A browser would keep the dashboard's answers on its disk, and may share them across tokens. */
#define HTTP_NOT_CACHED "Cache-Control: no-store\r\n"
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

/* One request and its answer. */
struct exchange {
	struct http_parser request;
	const struct exchange_ops *ops;
	void *context; /* the handler's */
};

/* Called once the head is there. It answers, or sets ops and answers later. */
typedef void http_handler(void *context, struct exchange *exchange);

struct http_server {
	http_handler *handle;
	void *context;
	long request_seconds;
	/* Answers a request that is no proper HTTP. */
	void (*refuse)(struct exchange *exchange, unsigned status, const char *why);
	/* For a server that faces the internet. Each is off if it is zero. */
	SSL_CTX *(*get_tls)(void *context);
	long stall_seconds;	    /* for a client to go on with a slow body, or to read on */
	unsigned connections_max;   /* beyond that, the one that has been idle longest goes */
	uint64_t *answers_by_class; /* counts them by their status's first digit */
	unsigned connection_count;
	LIST_HEAD(, connection) connections;
	TAILQ_HEAD(, connection) idle; /* with no request, or with one that is not complete */
};

/* server has its settings already. With no listener, it has only the connections that it adopts. */
void http_server_start(struct http_server *server, int listen_fd);
void http_server_adopt(struct http_server *server, int fd);
/* What a connection is like at the node that the client has reached. */
struct handed_over {
	const char *peer;
	bool is_tls;
	unsigned hops; /* the nodes that it has passed */
};

/* Takes socket over, with what it has buffered. */
void http_server_take_over(struct http_server *server, struct bufferevent *socket,
			   const struct handed_over *client);
/* Closes all its connections. Not from within a handler. */
void http_server_cut(struct http_server *server);
/* The same for one. */
void exchange_cut(struct exchange *exchange);

/* Lifts the time limit on the request, for a body that is a stream. */
void exchange_allow_slow_body(struct exchange *exchange);
void exchange_hold_body(struct exchange *exchange, bool hold);

/* A whole answer. headers is NULL, or lines that each end in CR LF. */
void exchange_answer(struct exchange *exchange, unsigned status, const char *headers,
		     const void *body, size_t len);
/* The same for JSON text, which it takes over. */
void exchange_answer_json(struct exchange *exchange, unsigned status, const char *headers,
			  struct buffer *json);

/* Or one in pieces. */
void exchange_begin(struct exchange *exchange, unsigned status, const char *headers);
/* The same with no chunks: the headers give the length, or the answer has no body. */
void exchange_begin_sized(struct exchange *exchange, unsigned status, const char *headers);
void exchange_write(struct exchange *exchange, const void *data, size_t len);
void exchange_finish(struct exchange *exchange);
/* Closes after what was written and leaves it unterminated, so that the client sees the break. */
void exchange_break(struct exchange *exchange);

/* Answers 101 to a request that is complete, and gives the socket. The exchange is gone. */
struct bufferevent *exchange_switch_protocols(struct exchange *exchange, const char *headers);

/*
 * For one whose body has been held from the start, and not from within a handler. Gives the socket,
 * and the head that was read from it; with is_last, as that of its last request. The exchange is
 * gone.
 */
struct bufferevent *exchange_give_up(struct exchange *exchange, bool is_last, struct buffer *head);
unsigned exchange_hops(const struct exchange *exchange);

/* The client's address as text, for as long as the exchange lasts. */
const char *exchange_peer(const struct exchange *exchange);
bool exchange_is_tls(const struct exchange *exchange);
bool exchange_has_begun(const struct exchange *exchange);
/* For an answer that should not wait for what its handler does next. */
void exchange_send_now(struct exchange *exchange);
bool exchange_is_congested(const struct exchange *exchange);
