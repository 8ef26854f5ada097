/* A bucket's URL, like https://KEY:SECRET@HOST/BUCKET/FOLDER?region=REGION. */
#pragma once

#include "lib/base/error.h"

struct address {
	char *base; /* that an object's name follows */
	char *key, *secret;
	char *signing; /* as libcurl takes it */
};

/* The parts last until the program ends. */
int address_parse(const char *url, struct address *address, struct error *err);
