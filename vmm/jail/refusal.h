/* The last words of a process whose filter has refused a system call. */
#pragma once

/* For before the first filter. The call is never made, and the process still dies of SIGSYS. */
void refusal_report_and_die_from_now_on(void);
