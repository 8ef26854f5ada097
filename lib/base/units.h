/* Sizes and durations as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* 512, 768M, 1.5G, "2 GiB". A bare number is MiB, and every unit is binary. */
bool units_parse_mib(const char *text, uint64_t *mib);
/* 30, 0.5, 250ms, 90s, 5m, 1h30m, 2d. A bare number is seconds. */
bool units_parse_ms(const char *text, uint64_t *ms);
