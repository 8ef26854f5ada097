#include "api/programs/net/forwarding.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "api/programs/net/links.h"
#include "api/programs/net/table.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define JOURNAL_FOLDER "/run/sandboxer"
#define NET "/proc/sys/net/"
#define IPV4_FORWARDING NET "ipv4/ip_forward"
#define IPV6_FORWARDING NET "ipv6/conf/all/forwarding"
/*
 * Linux takes any number but 0 as on. Docker and its kind look for 1, so with this one they do all
 * that they would on a host without us, and the 1 that they write tells us that they need it too.
 */
#define ON_FOR_US "2"

/*
 * Lines of "PATH VALUE", after a "bridge NAME" for each that was there before any change, and a
 * "claimed PATH" for each that was set to ON_FOR_US. There is one for each network namespace, and
 * it is locked while open.
 */
struct journal {
	int fd;
	struct buffer text;
};

static void journal_close(struct journal *journal)
{
	close_fd(&journal->fd);
	buffer_free(&journal->text);
}

#define autojournal __attribute__((cleanup(journal_close)))

static int journal_open(struct journal *journal, struct error *err)
{
	struct stat namespace = { 0 };

	stat("/proc/self/ns/net", &namespace);
	mkdir(JOURNAL_FOLDER, 0755);

	autofree char *path =
		xasprintf(JOURNAL_FOLDER "/sysctls-%ju", (uintmax_t) namespace.st_ino);

	*journal = (struct journal){
		.fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600)
	};
	if (journal->fd < 0 || flock(journal->fd, LOCK_EX) < 0 ||
	    read_to_end(journal->fd, &journal->text, 16 * MIB) < 0)
		return error_set(err, errno, "open %s", path);
	return 0;
}

static bool has_value(const char *path, const char *value)
{
	autofree char *current = read_line_at(AT_FDCWD, path);

	return current && text_equal(current, value);
}

static int change(struct journal *journal, const char *path, const char *value, struct error *err)
{
	autofree char *before = read_line_at(AT_FDCWD, path);

	if (!before || dprintf(journal->fd, "%s %s\n", path, before) < 0 ||
	    (!text_equal(before, value) && write_text_at(AT_FDCWD, path, value) < 0))
		return error_set(err, errno, "set %s", path);
	return 0;
}

/* An interface may go meanwhile, so a failure is none. */
static void change_each(struct journal *journal, const char *pattern, const char *from,
			const char *to)
{
	struct error ignored;
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (has_value(found.gl_pathv[i], from))
			change(journal, found.gl_pathv[i], to, &ignored);
	globfree(&found);
}

static int claim(struct journal *journal, const char *path, struct error *err)
{
	if (change(journal, path, ON_FOR_US, err) < 0)
		return -1;
	return dprintf(journal->fd, "claimed %s\n", path) < 0
		       ? error_set(err, errno, "note %s", path)
		       : 0;
}

static bool is_taken_over(const struct journal *journal, const char *path)
{
	autofree char *line = xasprintf("claimed %s\n", path);

	return strstr(buffer_text(&journal->text), line) && has_value(path, "1");
}

static bool is_on_only_for_us(const struct journal *journal, const char *path)
{
	return strstr(buffer_text(&journal->text), path) && !is_taken_over(journal, path);
}

static bool is_off_but_for_us(const struct journal *journal, const char *path)
{
	return has_value(path, "0") || is_on_only_for_us(journal, path);
}

int forwarding_plan(struct node *node, struct error *err)
{
	autojournal struct journal journal;

	if (journal_open(&journal, err) < 0)
		return -1;
	node->guards_ipv4 = is_off_but_for_us(&journal, IPV4_FORWARDING);
	/* It may be on for another daemon, or for an earlier one. */
	node->guards_ipv6 = (node->facts.ipv6.family ? is_off_but_for_us : is_on_only_for_us)(
		&journal, IPV6_FORWARDING);
	return 0;
}

static int answer_for_neighbours(struct journal *journal, int index, struct error *err)
{
	char name[IFNAMSIZ] = "";

	if_indextoname(index, name);

	autofree char *proxy = xasprintf(NET "ipv6/conf/%s/proxy_ndp", name);
	autofree char *delay = xasprintf(NET "ipv6/neigh/%s/proxy_delay", name);

	/* Unicast probes for a proxied address are looked at only with the second. */
	return change(journal, proxy, "1", err) ?: change(journal, NET "ipv6/conf/all/proxy_ndp", "1", err) ?: change(journal, delay, "0", err);
}

static int note_bridges(struct journal *journal, const struct node *node, struct error *err)
{
	autobuffer struct buffer lines = { 0 };

	if (link_list_bridges(node, &lines) < 0 ||
	    write_full(journal->fd, lines.data, lines.len) < 0)
		return error_set(err, errno, "note the host's bridges");
	return 0;
}

/* The switch for all interfaces overwrites the settings that are noted before it. */
int forwarding_turn_on(const struct node *node, struct error *err)
{
	autojournal struct journal journal;

	if (journal_open(&journal, err) < 0 ||
	    (!journal.text.len && note_bridges(&journal, node, err) < 0))
		return -1;
	if (has_value(IPV4_FORWARDING, "0")) {
		change_each(&journal, NET "ipv4/conf/*/forwarding", "1", "1");
		change_each(&journal, NET "ipv4/conf/all/accept_redirects", "0", "0");
		if (claim(&journal, IPV4_FORWARDING, err) < 0)
			return -1;
	}
	if (node->facts.ipv6.family && has_value(IPV6_FORWARDING, "0")) {
		change_each(&journal, NET "ipv6/conf/*/forwarding", "1", "1");
		/* Or as a router the host would drop the default route that it was advertised. */
		change_each(&journal, NET "ipv6/conf/*/accept_ra", "1", "2");
		if (claim(&journal, IPV6_FORWARDING, err) < 0)
			return -1;
	}
	return node->ipv6_link ? answer_for_neighbours(&journal, node->ipv6_link, err) : 0;
}

int forwarding_keep_on(const struct node *node, struct error *err)
{
	/* Without a guard, it has gone off since the plan, and the next review makes another. */
	bool lacks_ipv4 = has_value(IPV4_FORWARDING, "0");
	bool lacks_ipv6 = node->facts.ipv6.family && has_value(IPV6_FORWARDING, "0");

	if (!(lacks_ipv4 || lacks_ipv6) || (lacks_ipv4 && !node->guards_ipv4) ||
	    (lacks_ipv6 && !node->guards_ipv6))
		return 0;
	log_line("something turned IP forwarding off; it is back on, for sandboxes and bridges "
		 "only");
	return forwarding_turn_on(node, err);
}

static bool has_instance(void)
{
	struct if_nameindex *links = if_nameindex();
	bool found = !links;

	for (const struct if_nameindex *link = links; link && link->if_index; link++)
		found |= text_after(link->if_name, "sbx") && link->if_name[3] >= '0' &&
			 link->if_name[3] < '0' + INSTANCES_MAX;
	if (links)
		if_freenameindex(links);
	return found;
}

static bool has_new_bridge(const struct journal *journal, const struct node *node)
{
	autobuffer struct buffer lines = { 0 };

	link_list_bridges(node, &lines);
	for (const char *line = buffer_text(&lines), *end; (end = strchr(line, '\n'));
	     line = end + 1)
		if (!memmem(buffer_text(&journal->text), journal->text.len, line, end + 1 - line))
			return true;
	return false;
}

/* Whoever made a bridge may have taken ON_FOR_US as on, and rely on it without a word. */
static bool leave_on_for_others(const struct journal *journal, const struct node *node)
{
	bool ipv4 = is_on_only_for_us(journal, IPV4_FORWARDING);
	bool ipv6 = is_on_only_for_us(journal, IPV6_FORWARDING);
	struct error err;

	if (!(ipv4 || ipv6) || !has_new_bridge(journal, node))
		return false;
	if (table_install_guard(ipv4, ipv6, &err) < 0) {
		log_line("forwarding cannot stay on for the host's new bridge: %s", err.text);
		return false;
	}
	log_line("forwarding stays on for the host's new bridge; the nftables table " GUARD_TABLE
		 " limits it to bridges");
	return true;
}

void forwarding_restore(const struct node *node)
{
	autojournal struct journal journal;
	struct error ignored;

	if (journal_open(&journal, &ignored) < 0 || has_instance() ||
	    leave_on_for_others(&journal, node) || ftruncate(journal.fd, 0) < 0)
		return;

	bool keeps_ipv4 = is_taken_over(&journal, IPV4_FORWARDING);
	bool keeps_ipv6 = is_taken_over(&journal, IPV6_FORWARDING);

	for (char *value; journal.text.len && (value = strrchr(journal.text.data, ' '));) {
		*value++ = '\0';

		char *line_end = strrchr(journal.text.data, '\n');
		char *path = line_end ? line_end + 1 : journal.text.data;

		bool is_kept = (text_after(path, NET "ipv4/") ? keeps_ipv4 : keeps_ipv6) &&
			       !strstr(path, "/proxy_");

		if (text_after(path, NET) && !is_kept)
			write_text_at(AT_FDCWD, path, value);
		*path = '\0';
	}
	table_remove_guard();
}
