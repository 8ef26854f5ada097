/* The VM process. It opens no paths: all that it works on arrives as descriptors. */
#pragma once

#include "vmm/config/options.h"
#include "vmm/vm/vm.h"

struct metrics {
	json_t *labels;	 /* what each line starts from; NULL until PUT /metrics */
	json_t *written; /* the counters as of the last line */
	int timer_fd;
	bool is_mid_line;
};

struct monitor {
	const struct options *options;
	struct vm_host host;
	struct vm_config config;
	struct metrics metrics;
	bool configured; /* some request has changed config */
	struct vm *vm;	 /* NULL until it has started */
	bool doomed;	 /* a start failed past the point of return; exit after answering */
};

/* Serves listen_fd or, if that is -1, front_fd, which may be -1 too. Gives the exit status. */
int monitor_run(const struct options *options, int listen_fd, int front_fd);
