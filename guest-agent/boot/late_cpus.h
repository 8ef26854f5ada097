#pragma once

/* With SBX_LATE_CPUS=1 on the kernel's command line, starts the CPUs that maxcpus= held back. */
void late_cpus_start(void);
