#pragma once

/* The value on the first line of /proc/cpuinfo with this name, or "", for the caller to free. */
char *cpu_info(const char *name);
