#pragma once

#include <event2/bufferevent.h>

/*
 * libevent 2.1 reads 4 KiB at a time, whatever it is told. From the read callback of a plain
 * socket, this adds up to 128 KiB more to the input if that much was read.
 */
void bulk_read(struct bufferevent *socket);
