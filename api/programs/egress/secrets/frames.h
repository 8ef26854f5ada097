/*
 * The messages of gRPC and of WebSockets. Each call takes a frame's header or some of its payload
 * from the backlog. It gives 1, 0 if it needs more, or -1 for what cannot be passed on.
 */
#pragma once

#include "api/programs/egress/secrets/answer_body.h"

int frames_take_grpc(struct answer_body *body, struct buffer *out);
int frames_take_websocket(struct answer_body *body, struct buffer *out);
