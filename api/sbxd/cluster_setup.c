#include "api/sbxd/cluster_setup.h"

#include <event2/http.h>
#include <fcntl.h>
#include <grp.h>
#include <libpq-fe.h>
#include <netdb.h>
#include <sys/wait.h>

#include "api/core/cluster/joining.h"
#include "api/model/paths.h"
#include "api/programs/helper/local_ca.h"
#include "api/sbxd/node_keys.h"
#include "lib/base/fdio.h"
#include "lib/base/log.h"
#include "lib/home/home.h"
#include "lib/home/settings.h"
#include "lib/net/internal_ranges.h"

#define RECORD_FORMAT 1
#define URL_MAX (16 * KIB)

/* In place of a URL, a setting may name a file that holds it. */
static int read_url(const char **url, int home_fd, const char *name, struct error *err)
{
	autofree char *kept = xasprintf("%s" HOME_URL_SUFFIX, name);
	autobuffer struct buffer text = { 0 };

	*url = *url ?: read_line_at(home_fd, kept);
	if (!*url && errno != ENOENT)
		return error_set(err, errno, "read %s in the state folder", kept);
	if (!*url || **url != '/')
		return 0;
	if (read_file_at(AT_FDCWD, *url, &text, URL_MAX) < 0)
		return error_set(err, errno, "%s: read %s", name, *url);
	*url = text_trimmed(
		xstrdup(text_after(buffer_text(&text), BYTE_ORDER_MARK) ?: buffer_text(&text)));
	return setting_is_url(*url)
		       ? 0
		       : error_set(err, 0, "%s: the file must hold one line, with the URL", name);
}

static void block_host(struct settings *settings, const char *host)
{
	autocidrs struct cidr_list internal = internal_ranges();
	struct addrinfo *found = NULL;

	if (getaddrinfo(host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) !=
	    0) {
		log_line("%s has no address yet; if it gets a public one, list that in block",
			 host);
		return;
	}
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		struct cidr address =
			each->ai_family == AF_INET
				? cidr_from_bytes(
					  &((const struct sockaddr_in *)(const void *)each->ai_addr)
						   ->sin_addr,
					  4)
				: cidr_from_bytes(&((const struct sockaddr_in6 *)(const void *)
							    each->ai_addr)
							   ->sin6_addr,
						  16);

		if (!cidr_list_covers(&internal, &address) &&
		    json_array_size(settings->block) < NET_BLOCKED_MAX)
			json_array_append_new(settings->block, json_string(cidr_text(&address)));
	}
	freeaddrinfo(found);
}

/* Those with private addresses are closed to sandboxes anyway. */
static int block_servers(struct settings *settings, struct error *err)
{
	PQconninfoOption *options = PQconninfoParse(settings->database, NULL);
	struct evhttp_uri *bucket = evhttp_uri_parse(settings->bucket);

	for (const PQconninfoOption *each = options; each && each->keyword; each++) {
		autofree char *hosts =
			xstrdup(each->val && text_after(each->keyword, "host") ? each->val : "");

		for (char *rest = hosts, *host; (host = strsep(&rest, ","));)
			if (*host && *host != '/')
				block_host(settings, host);
	}
	PQconninfoFree(options);
	if (bucket) {
		autofree char *host = xstrdup(evhttp_uri_get_host(bucket) ?: "");

		host[strcspn(host, "]")] = '\0';
		block_host(settings, host + (*host == '['));
		evhttp_uri_free(bucket);
	}
	if (options && bucket)
		return 0;
	return error_set(err, 0,
			 "the URL of the %s cannot be read; write special characters of its "
			 "password with %%, as %%2F for /",
			 options ? "bucket" : "database");
}

int cluster_setup_prepare(struct daemon_setup *setup, int home_fd, struct error *err)
{
	struct settings *settings = &setup->settings;

	setup->peer_fd = -1;
	if (read_url(&settings->database, home_fd, "database", err) < 0 ||
	    read_url(&settings->bucket, home_fd, "bucket", err) < 0)
		return -1;
	if (!settings->database != !settings->bucket)
		return error_set(err, 0, "database and bucket go together; give both");
	if (!settings->database)
		return 0;
	if (block_servers(settings, err) < 0 ||
	    (setup->peer_fd = endpoint_listen(&settings->node_listen, err)) < 0)
		return -1;
	return 0;
}

static int write_synced(const char *path, const void *data, size_t len, struct error *err)
{
	autofree char *new = xasprintf("%s.new", path);
	autoclose int fd = open(new, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
		      folder = open(".", O_RDONLY | O_CLOEXEC);

	if (fd < 0 || write_full(fd, data, len) < 0 || fsync(fd) < 0 || rename(new, path) < 0 ||
	    syncfs(folder) < 0)
		return error_set(err, errno, "write %s in the data folder", path);
	return 0;
}

static int store_record(const struct joining *joining, struct error *err)
{
	autobuffer struct buffer text =
		json_to_line(json_pack("{si ss ss}", "format", RECORD_FORMAT, "node",
				       joining->node_id, "cluster", joining->cluster_id));

	return write_synced(PATH_CLUSTER, text.data, text.len, err);
}

static int load_record(struct joining *joining, struct error *err)
{
	if (access(PATH_CLUSTER, F_OK) < 0)
		return 0;

	autojson json_t *record = json_load_file(PATH_CLUSTER, 0, NULL);

	copy_text(joining->node_id, text_field(record, "node"));
	copy_text(joining->cluster_id, text_field(record, "cluster"));
	if (number_field(record, "format") == RECORD_FORMAT && is_machine_id(joining->node_id))
		return 0;
	return error_set(
		err, 0,
		PATH_CLUSTER
		" in the data folder is damaged, or from a newer sbxd; restore it from a backup");
}

static json_t *join_in_child(struct joining *joining, struct error *err)
{

	if (joining_run(joining, err) < 0)
		return NULL;
	return json_pack("{ss so sO}", "cluster", joining->cluster_id, "key",
			 json_base64(joining->key, SEAL_KEY_SIZE), "files", joining->files);
}

static json_t *finish_in_child(struct joining *joining, struct error *err)
{
	return joining_finish(err) < 0 ? NULL : json_object();
}

/* What talks to the database and the bucket has no more rights than the daemon. */
static json_t *run_unprivileged(const struct daemon_setup *setup,
				json_t *(*work)(struct joining *joining, struct error *err),
				struct joining *joining, struct error *err)
{
	const struct unix_user *user = &setup->user;
	autoclose int answer = file_in_memory("", 0);
	pid_t pid = answer < 0 ? -1 : fork();

	if (pid == 0) {
		bool has_failed =
			user->uid &&
			(setgroups(0, NULL) < 0 || setresgid(user->gid, user->gid, user->gid) < 0 ||
			 setresuid(user->uid, user->uid, user->uid) < 0) &&
			error_set(err, errno, "give up root");

		_exit(json_dumpfd((has_failed ? NULL : work(joining, err))
					  ?: json_pack("{so}", "error", json_from_text(err->text)),
				  answer, 0) != 0);
	}
	if (pid < 0 || waitpid(pid, NULL, 0) < 0 || lseek(answer, 0, SEEK_SET) < 0) {
		error_set(err, errno, "start a process");
		return NULL;
	}

	autojson json_t *result = json_loadfd(answer, 0, NULL);

	if (result && !given(result, "error"))
		return json_incref(result);
	error_set(err, 0, "join the cluster: %s",
		  given_text(result, "error") ?: "the attempt ended without a result");
	return NULL;
}

/* Only the files that were offered are taken, and one that stays the same is left alone. */
static int take_outcome(struct daemon_setup *setup, struct joining *joining, const json_t *outcome,
			struct error *err)
{
	autobuffer struct buffer key = { 0 };
	const char *path;
	json_t *own;

	json_object_foreach(joining->files, path, own) {
		const json_t *text = given(given(outcome, "files"), path);

		if (json_is_string(text) && !json_equal(text, own) &&
		    write_synced(path, json_string_value(text), json_string_length(text), err) < 0)
			return -1;
	}
	if (*joining->cluster_id)
		return 0;
	if (!base64_decode(&key, text_field(outcome, "key"), strlen(text_field(outcome, "key"))) ||
	    key.len != SEAL_KEY_SIZE)
		return error_set(err, 0, "join the cluster: its key is damaged");
	memcpy(setup->seal_key, key.data, SEAL_KEY_SIZE);
	copy_text(joining->cluster_id, text_field(outcome, "cluster"));

	return seal_key_replace(setup->seal_key, err) ?: store_record(joining, err);
}

int cluster_setup_join(struct daemon_setup *setup, struct error *err)
{
	const struct settings *settings = &setup->settings;
	struct joining joining = { settings,
				   .bucket = { NULL, setup->host.bucket_fd, settings->bucket } };

	if (load_record(&joining, err) < 0)
		return -1;
	if (!settings->database && *joining.cluster_id)
		return error_set(
			err, 0,
			"this state folder is part of a cluster; give --database and --bucket");
	/* After an attempt that was broken off, this machine goes on alone and is then another
	 * node. */
	if (!settings->database)
		return unlink(PATH_CLUSTER) < 0 && errno != ENOENT
			       ? error_set(err, errno, "remove " PATH_CLUSTER)
			       : 0;
	if (!*joining.node_id) {
		random_hex(joining.node_id, MACHINE_ID_DIGITS);
		if (store_record(&joining, err) < 0)
			return -1;
	}
	memcpy(joining.key, setup->seal_key, SEAL_KEY_SIZE);

	autojson json_t *files = local_ca_list_files(settings);

	joining.files = files;

	autojson json_t *outcome = run_unprivileged(setup, join_in_child, &joining, err);

	/* The machine's own database goes last. Until then, the next start can begin again. */
	autojson json_t *finished =
		outcome && take_outcome(setup, &joining, outcome, err) == 0
			? run_unprivileged(setup, finish_in_child, &joining, err)
			: NULL;

	if (!finished)
		return -1;
	memcpy(setup->node_id, joining.node_id, MACHINE_ID_SIZE);
	memcpy(setup->cluster_id, joining.cluster_id, MACHINE_ID_SIZE);
	return 0;
}
