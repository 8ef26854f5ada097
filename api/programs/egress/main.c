/*
 * sbx-egress: carries the connections that the host's firewall leads to it, holds them to their
 * sandboxes' policies, and puts in the secrets that are bound to hosts. sbxd starts it.
 * docs/internals/egress.md explains it.
 */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>

#include "api/base/loop.h"
#include "api/model/json_values.h"
#include "api/programs/common/confine.h"
#include "api/programs/egress/arrivals.h"
#include "api/programs/egress/control.h"
#include "api/programs/egress/link/passage.h"
#include "api/programs/egress/link/tls.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"

#define SETUP_MAX (32 * MIB)
/* Buffers come and go with every request, and should not cost a system call each. */
#define HEAP_KEPT (16 * MIB)

static int set_up(const json_t *setup, struct error *err)
{
	static struct node_rules node;
	bool has_ipv6 = fcntl(EGRESS_LISTENER_FD + 1, F_GETFD) >= 0;

	control_start(EGRESS_CONTROL_FD, &node);
	arrivals_listen(EGRESS_LISTENER_FD);
	if (has_ipv6)
		arrivals_listen(EGRESS_LISTENER_FD + 1);
	tls_init(setup);
	if (node_rules_read(&node, setup, err) < 0 || passage_init(err) < 0)
		return -1;
	return confine_program(CONFINE_SERVER, err);
}

static json_t *read_setup(void)
{
	autobuffer struct buffer text = { 0 };

	if (isatty(STDIN_FILENO) || read_to_end(STDIN_FILENO, &text, SETUP_MAX) < 0)
		return NULL;
	return json_loadb(buffer_text(&text), text.len, 0, NULL);
}

int main(void)
{
	json_t *setup = read_setup();
	struct error err;

	log_init("sbx-egress", true);
	if (!setup) {
		log_line("this is a part of sbxd, which starts it");
		return 2;
	}
	signal(SIGPIPE, SIG_IGN);
	mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
	mallopt(M_MMAP_THRESHOLD, HEAP_KEPT / 4);

	int result = set_up(setup, &err);

	json_decref(setup);
	if (result == 0)
		event_base_dispatch(loop_base());
	else
		log_line("%s", err.text);
	return 1;
}
