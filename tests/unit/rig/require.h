/* An assertion for code that the fuzz targets share, and for loops too hot for Check's own. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define require(condition)                                                                        \
	((condition) ? (void)0                                                                    \
		     : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), \
			abort()))
