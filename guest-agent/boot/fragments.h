/*
 * The host maps a template's memory 2 MiB at a time wherever the guest only reads it, or has none
 * in use. One write costs a block that, and then each of its pages faults by itself. Linux hands
 * out the free pages between used ones first, so these keep its page cache and its next writes
 * apart.
 */
#pragma once

/* Takes those pages until this process ends. What it reads meanwhile fills blocks of its own. */
void fragments_borrow(void);
/* Takes all but a few, until memory is short. Programs then get theirs from unused blocks. */
void fragments_set_aside(void);
