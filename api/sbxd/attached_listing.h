/* sbxd --attached, from which the emulated host learns of the machine around it. */
#pragma once

/* Prints a line of ranges, and another after each change. Exits if it cannot go on. */
_Noreturn void attached_listing_run(void);
