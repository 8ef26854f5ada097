/*
 * The parts of a template's disk that its sandboxes have read. They are only numbers of blocks that
 * have data there. Each buffer holds one struct disk_range
 * after another. For jobs.
 */
#pragma once

#include "api/node/node.h"

/* Less than this is not worth a boot. */
#define LEARNT_NEWS_MIN MIB

/*
 * Gives what the template in the folder holds and what is new in reads, in order and up to limit
 * bytes. False if too little is new. Nothing in reads is trusted.
 */
bool learnt_extend(int folder, const struct buffer *reads, uint64_t limit, struct buffer *ranges);
int learnt_save(int folder, const struct buffer *ranges, struct error *err);
