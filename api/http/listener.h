#pragma once

#include "lib/error.h"

#define LISTENER_URL_SIZE 80

/* address is like 127.0.0.1:7900 or [::1]:0. url is how a client on this machine reaches it. */
int listener_open(const char *address, char url[LISTENER_URL_SIZE], struct error *err);
