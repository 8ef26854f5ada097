/*
 * The client in targets that serve HTTP. An input is pieces with PIECE_END between them. In a piece
 * with two line feeds in a row, those become the end of a head with the right Content-Length, so
 * that a change to the body does not spoil the request. Any other piece is sent as it is.
 */
#pragma once

#include "lib/proto/http.h"
#include "tests/fuzz/fuzz.h"

#define PIECE_END "\36"

struct http_client {
	int fd;
	struct http_parser parser;
	bool sent_head_request; /* whose answer would look cut short */
	unsigned answers;
};

/* False at the end of the input. */
bool input_next_piece(struct input *input, struct input *piece);

/* Takes fd over. */
void http_client_init(struct http_client *client, int fd);
/* Gives the bytes to send for a piece. */
struct buffer http_client_compose(struct http_client *client, struct input piece);
/* Reads what has come, and requires it to be HTTP with lines of JSON. False if nothing had. */
bool http_client_read(struct http_client *client);
void http_client_close(struct http_client *client);
