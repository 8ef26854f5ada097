#include "api/node/vm/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "api/model/secrets/grant.h"
#include "api/node/disks/saved.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/parts.h"
#include "api/node/vm/capture.h"
#include "api/node/vm/lesson.h"
#include "api/node/vm/machine.h"
#include "api/node/vm/server.h"
#include "api/node/vm/start_message.h"
#include "api/node/vm/volume_drives.h"

#define NEXT_DISK FILE_DISK STORAGE_UNFINISHED
/* The guest had writes that this folder's disk lacks. */
#define FILE_UNSYNCED "unsynced"
#define STALE_MEMORY "its memory held a secret that has been removed"

bool launch_met_dead_monitor(const struct error *failure)
{
	int code = failure->code;

	return code == ECONNREFUSED || code == ECONNRESET || code == EPIPE ||
	       control_went_unanswered(failure);
}

void launch_destroy(struct machine *machine)
{
	volume_drives_release(machine);
	machine_end(machine);
	storage_remove_folder(PATH_SANDBOXES, machine->id);
}

static void note(const struct machine *machine, struct launch_outcome *outcome, const char *what,
		 const struct error *why)
{
	snprintf(outcome->note, sizeof(outcome->note), "%s%.400s", what, why->text);
	log_line("sandbox %s: %s", machine->id, outcome->note);
}

static int mark(int folder, const char *name, struct error *err)
{
	autoclose int fd = storage_open_file(folder, name, O_WRONLY | O_CREAT, err);

	return fd < 0 ? -1 : 0;
}

static bool has_mark(int folder, const char *name)
{
	return faccessat(folder, name, F_OK, 0) == 0;
}

static int clone_disk(int from, int to, const char *name, struct error *err)
{
	autoclose int source = storage_open_file(from, FILE_DISK, O_RDONLY, err);
	autoclose int disk = source < 0 ? -1 : storage_clone(source, to, name, err);

	return disk < 0 ? -1 : 0;
}

int launch_prepare_disk(const struct machine *machine, struct error *err)
{
	const struct sandbox_spec *spec = machine->spec;
	autoclose int own = machine_create_folder(machine, err);
	autoclose int image = -1, disk = -1;

	if (own < 0)
		return -1;
	if (text_equal(spec->image_id, BASE_IMAGE))
		disk = storage_clone(machine->node->host->kit.base_image_fd, own, FILE_DISK, err);
	else if ((image = storage_open_folder(PATH_IMAGES, spec->image_id, err)) >= 0 &&
		 clone_disk(image, own, FILE_DISK, err) == 0)
		disk = storage_open_file(own, FILE_DISK, O_RDWR, err);
	if (disk < 0)
		return -1;
	return ftruncate(disk, spec->disk_mib * MIB) < 0 ? error_set(err, errno, "size the disk")
							 : 0;
}

/* One that is about to be acknowledged must have a disk after a power cut, too. */
static int make_durable(const struct machine *machine, const struct sandbox_row *row,
			struct error *err)
{
	if (row->ephemeral)
		return 0;

	autoclose int own = machine_open_folder(machine, err);
	autoclose int disk = own < 0 ? -1 : storage_open_file(own, FILE_DISK, O_RDONLY, err);

	if (disk >= 0 && (fsync(disk) < 0 || fsync(own) < 0))
		return error_set(err, errno, "sync the sandbox's disk");
	return disk < 0 ? -1 : 0;
}

static int finish_creation(struct machine *machine, const struct sandbox_row *row, int result,
			   struct error *err)
{
	if (result == 0 && make_durable(machine, row, err) == 0)
		return 0;
	launch_destroy(machine);
	return -1;
}

/* A link of its own, so that it can boot again whatever becomes of the name. */
static int link_kernel(const struct machine *machine, struct error *err)
{
	autoclose int kernels = -1, own = -1;

	if (!*machine->spec->kernel)
		return 0;
	if ((kernels = storage_open_folder(PATH_KERNELS, ".", err)) < 0 ||
	    (own = machine_open_folder(machine, err)) < 0)
		return -1;
	return storage_link(kernels, machine->spec->kernel, own, FILE_KERNEL, err);
}

int launch_cold(struct machine *machine, const struct sandbox_row *row, struct error *err)
{
	int result = launch_prepare_disk(machine, err)
			     ?: link_kernel(machine, err)
				?: machine_boot(machine, err) ?: agent_start(machine, row, true, err) ?: server_await(machine, err);

	return finish_creation(machine, row, result, err);
}

/* Gives the new folder. */
static int copy_disk_and_boot_files(const struct machine *machine, const struct sandbox_row *row,
				    int source, struct error *err)
{
	autoclose int own = machine_create_folder(machine, err);

	if (own < 0 || clone_disk(source, own, FILE_DISK, err) < 0 ||
	    ((!row->ephemeral || row->spec.cold) && saved_link_boot_files(source, own, err) < 0))
		return -1;
	return take_fd(&own);
}

/* An ephemeral sandbox is never saved, so it needs no links to what it maps. */
static int restore_copy(struct machine *machine, const struct sandbox_row *row, int source, int own,
			struct error *err)
{
	if ((row->ephemeral || saved_link(source, FILE_MEMORY, own, FILE_MAPPED, err) >= 0) &&
	    machine_load(machine, source, true, err) == 0)
		return 0;
	machine_explain(machine, err);
	return -1;
}

int launch_copy_of(struct machine *machine, const struct sandbox_row *row, int source,
		   struct error *err)
{
	const struct sandbox_spec *spec = machine->spec;
	autoclose int own = -1;
	bool is_up = (own = copy_disk_and_boot_files(machine, row, source, err)) >= 0 &&
		     restore_copy(machine, row, source, own, err) == 0 &&
		     (!(spec->disk_bytes_per_second || spec->disk_ops_per_second) ||
		      machine_limit_disk(machine, err) == 0) &&
		     (spec->bandwidth_mbit == BANDWIDTH_MBIT_DEFAULT ||
		      machine_limit_network(machine, err) == 0);

	if (is_up && agent_start(machine, row, true, err) < 0) {
		is_up = false;
		if (err->code != FAULT_SANDBOX_FAILED)
			machine_explain(machine, err);
	}
	return finish_creation(machine, row, is_up ? 0 : -1, err);
}

int launch_from_template(struct machine *machine, const struct sandbox_row *row,
			 struct template_ref *template, struct error *err)
{
	autoclose int source = storage_open_folder(PATH_TEMPLATES, template->hold->name, err);

	if (source < 0)
		return finish_creation(machine, row, -1, err);
	/* So that the next daemon knows when it was used. */
	utimensat(source, FILE_STATE, NULL, 0);
	template->lesson = lesson_new(machine);

	int result = launch_copy_of(machine, row, source, err);

	lesson_begin(template->lesson, machine);
	return result;
}

int launch_ahead(struct machine *machine, const struct sandbox_row *row,
		 struct template_ref *template, struct error *err)
{
	autoclose int own = template ? -1 : machine_create_folder(machine, err);

	if (template ? launch_from_template(machine, row, template, err) < 0
		     : own < 0 || machine_prepare(machine, err) < 0) {
		launch_destroy(machine);
		return -1;
	}
	machine_set_aside(machine, template);
	return 0;
}

/* It has its id, its identity and its addresses already. */
int launch_from_pool(struct machine *machine, const struct sandbox_row *row, struct error *err)
{
	machine_take_prepared(machine);
	if (!*row->name && !json_object_size(row->spec.env) && !row->spec.environment.grant &&
	    !row->spec.header_rules)
		return 0;
	if ((!spec_secret_ports(&row->spec) ||
	     machine_apply_policy(machine, &row->spec, NULL, 0, err) == 0) &&
	    agent_start(machine, row, false, err) == 0)
		return 0;
	launch_destroy(machine);
	return -1;
}

/* err says why there is no guest from memory. */
static int boot_instead(struct machine *machine, struct launch_outcome *outcome, struct error *err)
{
	machine_end(machine);
	if (fault_is_shortage(err) || machine->is_killed)
		return -1;
	note(machine, outcome, "it booted from its disk, because ", err);
	if (machine_boot(machine, err) == 0)
		return 0;
	machine_end(machine);
	return -1;
}

static int lack_memory(int folder, struct error *err)
{
	return error_set(err, 0, saved_is_stale(folder) ? STALE_MEMORY : "no memory was saved");
}

/* So that the removal of a secret knows that files of this guest's memory are in use. */
static int mark_resumed(int own, struct error *err)
{
	return mark(own, FILE_RESUMED, err);
}

/* The disk of a running guest's fork was not synced, so it is no substitute for its memory. */
static int restore_or_boot_copy(struct machine *machine, const struct sandbox_row *row, int source,
				int own, struct launch_outcome *outcome, struct error *err)
{
	if (!saved_has_memory(source)) {
		lack_memory(source, err);
		return boot_instead(machine, outcome, err);
	}
	if (json_array_size(row->spec.volumes) && !*row->parent_id) {
		error_set(err, 0, "its snapshot's memory knows of no volumes");
		return boot_instead(machine, outcome, err);
	}
	/* The saved guest has the limits of the sandbox that it was. */
	if (mark_resumed(own, err) == 0 && restore_copy(machine, row, source, own, err) == 0)
		return machine_limit_both(machine, err);
	error_prefix(err, "its memory could not be restored");
	return has_mark(source, FILE_UNSYNCED) ? -1 : boot_instead(machine, outcome, err);
}

/* Its files are within reach even without its server. */
static void await_server(const struct machine *machine, struct launch_outcome *outcome)
{
	struct error err;

	if (server_await(machine, &err) < 0)
		note(machine, outcome, "it booted, and its server is not ready: ", &err);
}

int launch_from_snapshot(struct machine *machine, const struct sandbox_row *row, const char *id,
			 struct launch_outcome *outcome, struct error *err)
{
	autoclose int source = -1, own = -1;
	bool is_up = (source = storage_open_folder(PATH_SNAPSHOTS, id, err)) >= 0 &&
		     (own = copy_disk_and_boot_files(machine, row, source, err)) >= 0 &&
		     restore_or_boot_copy(machine, row, source, own, outcome, err) == 0 &&
		     agent_start(machine, row, true, err) == 0;

	if (is_up && !has_mark(own, FILE_RESUMED))
		await_server(machine, outcome);

	return finish_creation(machine, row, is_up ? 0 : -1, err);
}

/*
 * A guest that does not answer may still be worth more to its user than a new boot. One that has
 * just booted takes no command until it is greeted, so that one is ended.
 */
static int greet(struct machine *machine, const struct sandbox_row *row, bool has_booted,
		 struct launch_outcome *outcome, struct error *err)
{
	struct error ignored;

	outcome->lacks_limits = machine_limit_both(machine, err) < 0;
	/* One that the last daemon left booting resets connections until its agent is up. */
	if (agent_start(machine, row, false, err) == 0 ||
	    (err->code == ECONNRESET && agent_wait_until_up(machine, err) == 0 &&
	     agent_start(machine, row, false, err) == 0)) {
		if (has_booted)
			await_server(machine, outcome);
		return 0;
	}
	if (has_booted) {
		machine_end(machine);
		return error_prefix(err, "start the guest");
	}
	note(machine, outcome, "its clock and random state were not renewed: ", err);
	agent_ask(machine->id, WIRE_THAW, &ignored);
	return 0;
}

/* The last daemon may have died at any point of a start, a save or a copy. */
static int take_up(struct machine *machine, int own, bool stays_paused, struct error *err)
{
	/* A monitor that has loaded nothing yet refuses to pause, and then the memory stays. */
	if (machine_find(machine, err) < 0 ||
	    (saved_has_memory(own) && machine_pause(machine, err) < 0) ||
	    saved_drop_memory(own, err) < 0)
		return -1;
	unlinkat(own, FILE_UNSYNCED, 0);
	return stays_paused ? machine_pause(machine, err) : machine_resume(machine, err);
}

static int restore_own(struct machine *machine, int own, struct error *err)
{
	if (!saved_has_memory(own))
		return lack_memory(own, err);
	if (mark_resumed(own, err) < 0 || saved_link(own, FILE_MEMORY, own, FILE_MAPPED, err) < 0 ||
	    machine_load(machine, own, false, err) < 0)
		return error_prefix(err, "its memory could not be restored");
	return 0;
}

/* For when the saved memory has been given up. */
static void note_if_writes_are_lost(const struct machine *machine, int own,
				    struct launch_outcome *outcome)
{
	size_t len = strlen(outcome->note);

	if (unlinkat(own, FILE_UNSYNCED, 0) < 0)
		return;
	snprintf(outcome->note + len, sizeof(outcome->note) - len,
		 "%sany writes that it had not synced are lost", len ? "; " : "");
	log_line("sandbox %s: %s", machine->id, outcome->note);
}

/* A guest that is restored is paused, and its folder has FILE_RESUMED. One that is booted runs. */
static int restore_or_boot(struct machine *machine, int own, struct launch_outcome *outcome,
			   struct error *err)
{
	if (restore_own(machine, own, err) == 0) {
		unlinkat(own, FILE_UNSYNCED, 0);
		return saved_drop_memory(own, err);
	}
	if (boot_instead(machine, outcome, err) < 0)
		return -1;
	note_if_writes_are_lost(machine, own, outcome);
	return 0;
}

int launch_again(struct machine *machine, const struct sandbox_row *row, bool stays_paused,
		 struct launch_outcome *outcome, struct error *err)
{
	autoclose int own = machine_open_folder(machine, err);

	if (own < 0)
		return -1;
	outcome->adopted = take_up(machine, own, stays_paused, err) == 0;
	if (!outcome->adopted) {
		/* Neither shows that the monitor has no guest. */
		if (fault_is_shortage(err) || err->code == ETIMEDOUT) {
			machine_replace_policy(machine);
			return -1;
		}
		machine_end(machine);
		if (!stays_paused && restore_or_boot(machine, own, outcome, err) < 0)
			return -1;
		outcome->is_left_paused =
			has_mark(own, FILE_RESUMED) && machine_resume(machine, err) < 0;
		if (outcome->is_left_paused)
			return -1;
	}
	/* The last daemon may have stored a change that it did not live to apply. */
	if (outcome->adopted && machine_apply_policy(machine, machine->spec, NULL, 0, err) < 0)
		note(machine, outcome, "its network policy could not be applied: ", err);
	if (outcome->adopted && machine_renew_dialer(machine, err) < 0)
		note(machine, outcome, "its own token does not work: ", err);
	return stays_paused ? 0
			    : greet(machine, row, !outcome->adopted && !has_mark(own, FILE_RESUMED),
				    outcome, err);
}

int launch_paused_again(struct machine *machine, const struct sandbox_row *row,
			struct launch_outcome *outcome, struct error *err)
{
	autoclose int own = machine_open_folder(machine, err);

	if (own < 0 || restore_or_boot(machine, own, outcome, err) < 0)
		return -1;
	if (has_mark(own, FILE_RESUMED))
		return 0;
	return greet(machine, row, true, outcome, err) ?: launch_pause(machine, err);
}

/* Frozen, so that it can be saved or copied later without its commands running on. */
int launch_pause(const struct machine *machine, struct error *err)
{
	struct error ignored;

	agent_ask(machine->id, WIRE_FREEZE, &ignored);
	if (machine_pause(machine, err) == 0)
		return 0;
	machine_go_on(machine, false, &ignored);
	return -1;
}

/* So that the disk alone is up to date. */
static int quiesce(const struct machine *machine, struct error *err)
{
	return storage_require_room(err)
		       ?: machine_resume(machine, err)
			  ?: agent_ask(machine->id, WIRE_FREEZE, err)
			     ?: agent_ask(machine->id, WIRE_SYNC, err);
}

static int save_unsynced(const struct machine *machine, int own, struct launch_outcome *outcome,
			 struct error *err)
{
	struct error why = *err;

	if (mark(own, FILE_UNSYNCED, err) < 0 || capture_in_place(machine, err) < 0) {
		unlinkat(own, FILE_UNSYNCED, 0);
		return -1;
	}
	note(machine, outcome,
	     "only its saved memory has its latest writes, because its disk could not be synced: ",
	     &why);
	return 0;
}

/* Where no later try could save them, the writes are given up, since nothing else could stop it. */
static int refuse_unsynced(const struct machine *machine, int own, struct launch_outcome *outcome,
			   struct error *err)
{
	bool may_keep_memory = !saved_is_stale(own);

	if (wait_for_fd(machine->pidfd, POLLIN, 0) == 0 ||
	    (!may_keep_memory && err->code == ETIMEDOUT)) {
		note(machine, outcome, "its latest writes may be lost: ", err);
		return mark(own, FILE_UNSYNCED, err);
	}
	error_prefix(err, "it was not stopped, because its disk could not be synced");
	err->code = FAULT_WRONG_STATE;
	return error_remedy(
		err, may_keep_memory
			     ? "a stop with \"keepMemory\" keeps its latest writes in its memory, "
			       "which one without can then discard"
			     : "end some of its commands with the signal KILL, and try again");
}

static int put_away(const struct machine *machine, int own, bool keeps_memory,
		    struct launch_outcome *outcome, struct error *err)
{
	if (machine->pidfd < 0) {
		if (!keeps_memory)
			note_if_writes_are_lost(machine, own, outcome);
		return 0;
	}
	if (quiesce(machine, err) == 0)
		return keeps_memory ? capture_in_place(machine, err) : 0;
	if (err->code == ENOSPC)
		return -1;
	return (keeps_memory ? save_unsynced : refuse_unsynced)(machine, own, outcome, err);
}

int launch_stop(struct machine *machine, bool is_paused, bool keeps_memory,
		struct launch_outcome *outcome, struct error *err)
{
	autoclose int own = machine_open_folder(machine, err);
	struct error ignored;

	if (own < 0)
		return -1;

	if (keeps_memory && saved_is_stale(own)) {
		snprintf(outcome->note, sizeof(outcome->note),
			 "only its disk was kept, because " STALE_MEMORY);
		keeps_memory = false;
	}
	if (put_away(machine, own, keeps_memory, outcome, err) < 0) {
		machine_go_on(machine, is_paused, &ignored);
		return -1;
	}
	machine_end(machine);
	return keeps_memory ? 0 : saved_drop_memory(own, err);
}

void launch_stop_anyway(struct machine *machine, bool keeps_memory, struct launch_outcome *outcome)
{
	struct error err, ignored;

	if (launch_stop(machine, true, keeps_memory, outcome, &err) == 0)
		return;
	if (err.code == FAULT_WRONG_STATE)
		error_set(&err, 0, "its disk could not be synced");
	note(machine, outcome,
	     "its memory was not saved, and its latest writes may be lost: ", &err);
	machine_end(machine);

	/* So that a boot which follows at once says so too. */
	autoclose int own = machine_open_folder(machine, &ignored);

	mark(own, FILE_UNSYNCED, &ignored);
}

int launch_roll_back(struct machine *machine, const char *snapshot_id, struct error *err)
{
	autoclose int source = -1, own = -1;

	if ((source = storage_open_folder(PATH_SNAPSHOTS, snapshot_id, err)) < 0 ||
	    (own = machine_open_folder(machine, err)) < 0)
		return -1;
	/* What takes time or can run out of space comes first. */
	if (storage_require_room(err) == 0 && clone_disk(source, own, NEXT_DISK, err) == 0 &&
	    storage_sync_folder(own, err) == 0) {
		volume_drives_release(machine);
		machine_end(machine);
		unlinkat(own, FILE_UNSYNCED, 0);
		if (saved_drop_memory(own, err) == 0 &&
		    storage_rename(own, NEXT_DISK, FILE_DISK, err) == 0)
			return saved_copy_memory(source, own, err);
	}
	unlinkat(own, NEXT_DISK, 0);
	return -1;
}

static int copy_stopped(const struct machine *machine, bool keeps_memory, int folder,
			struct error *err)
{
	autoclose int own = machine_open_folder(machine, err);

	if (own < 0 || clone_disk(own, folder, FILE_DISK, err) < 0 ||
	    (keeps_memory ? saved_copy_memory : saved_link_boot_files)(own, folder, err) < 0)
		return -1;
	return storage_sync_folder(folder, err);
}

int launch_snapshot(const struct machine *machine, bool is_paused, enum capture_kind kind,
		    const char *id, bool *has_memory, struct error *err)
{
	autoclose int own = machine_open_folder(machine, err), folder = -1;

	/* Its volumes go on changing, and a guest's memory is good only with the disks of its
	 * moment. */
	if (saved_is_stale(own) ||
	    (kind != CAPTURE_FORK && json_array_size(machine->spec->volumes)))
		kind = CAPTURE_DISK;
	bool is_unsynced = machine->pidfd >= 0
				   ? kind == CAPTURE_FORK
				   : has_mark(own, FILE_UNSYNCED) && saved_has_memory(own);

	if (is_unsynced && kind != CAPTURE_FORK)
		return fault_set(err, FAULT_WRONG_STATE,
				 "its latest writes are only in its saved memory; resume it first");
	if (own < 0 || storage_require_room(err) < 0 ||
	    (folder = storage_create_folder(PATH_SNAPSHOTS, id, err)) < 0 ||
	    (saved_is_stale(own) && saved_mark_stale(folder, err) < 0) ||
	    (is_unsynced && mark(folder, FILE_UNSYNCED, err) < 0) ||
	    (machine->pidfd < 0 ? copy_stopped(machine, kind != CAPTURE_DISK, folder, err)
				: capture_copy(machine, is_paused, kind, folder, err)) < 0)
		return -1;
	*has_memory = saved_has_memory(folder);
	return 0;
}

int launch_give_trust(struct machine *machine, const struct sandbox_row *row, struct error *err)
{
	return agent_start(machine, row, false, err);
}

int launch_renew(struct machine *machine, const struct sandbox_row *row, bool has_lost_secret,
		 struct launch_outcome *outcome, struct error *err)
{
	autoclose int own = machine_open_folder(machine, err);
	bool is_running = row->state == SANDBOX_RUNNING;

	if (own < 0)
		return 0; /* then it holds nothing */
	if (row->spec.monitoring_off) {
		unlinkat(own, FILE_CONSOLE, 0);
		unlinkat(own, FILE_TRACE, 0);
	}
	if (has_lost_secret && saved_mark_stale(own, err) < 0)
		return -1;
	if (machine->pidfd < 0) {
		if (has_lost_secret)
			snprintf(outcome->note, sizeof(outcome->note),
				 "only its disk is kept, because " STALE_MEMORY);
		return has_lost_secret ? saved_drop_memory(own, err) : 0;
	}
	/* One that is paused gets the start message when it resumes, before its commands run. */
	if (!has_lost_secret || !has_mark(own, FILE_RESUMED)) {
		if (!is_running || agent_start(machine, row, false, err) == 0)
			return 0;
		note(machine, outcome, "its environment could not be renewed: ", err);
		if (!has_lost_secret)
			return 0;
	}
	launch_stop_anyway(machine, true, outcome);
	if (launch_again(machine, row, false, outcome, err) < 0)
		return -1;
	return is_running ? 0 : launch_pause(machine, err);
}
