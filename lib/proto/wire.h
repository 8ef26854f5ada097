/*
 * Frames between the host and sbx-agent; docs/internals/guest-agent.md is the reference.
 *
 *   frame: u8 version, u8 type, u16 zero, u32 payload length, fields
 *   field: u16 tag, u32 length, bytes
 *
 * Integers are little-endian. Readers skip tags that they do not know, so the version changes only
 * when an old reader would get something wrong. Neither types nor tags are ever renumbered.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define WIRE_VERSION 1
#define WIRE_AGENT_PORT 1024
/* One request and its answer, and then plain bytes both ways. */
#define WIRE_TUNNEL_PORT 1025
/* The host's. The agent leads connections to WIRE_API_SOCKET there. */
#define WIRE_API_PORT 1026
#define WIRE_API_SOCKET "/run/sandboxer/api.sock"
/* A running command is also known by this and its pid. */
#define WIRE_ID_OF_PID "pid-"
/* Where a machine that exists only to serve a volume's files has that volume. */
#define WIRE_OWN_VOLUME "/run/sandboxer/volume"
/* The mode of a new volume's top, until a sandbox has it for writing. */
#define WIRE_UNCLAIMED_MODE 01755
#define WIRE_HEADER_SIZE 8
#define WIRE_PAYLOAD_MAX (2 * MIB)
/* The most output or input in one frame. */
#define WIRE_DATA_MAX (32 * KIB)
#define WIRE_ID_MAX 64
/* Of the arguments that describe a command or a process, with their NULs. */
#define WIRE_SHOWN_ARGS_MAX KIB
/* What every agent, however old, says to a type that it lacks. */
#define WIRE_UNKNOWN_REQUEST "this agent does not know that request"

enum wire_type {
	/* To the agent */
	WIRE_PING = 1,
	WIRE_START = 2,
	WIRE_EXEC = 3,
	WIRE_ATTACH = 4,
	WIRE_INPUT = 5,
	WIRE_SIGNAL = 6,
	WIRE_SYNC = 7,
	WIRE_EXEC_TERMINAL = 8,
	WIRE_RESIZE = 9,
	WIRE_LIST_COMMANDS = 10,
	WIRE_READ_FILE = 11,
	WIRE_WRITE_FILE = 12,
	WIRE_LIST_FILES = 13,
	WIRE_STAT_FILE = 14,
	WIRE_MOVE_FILE = 15,
	WIRE_REMOVE_FILE = 16,
	WIRE_MAKE_DIRECTORY = 17,
	WIRE_PACK_TREE = 18,
	WIRE_UNPACK_TREE = 19,
	WIRE_METRICS = 20,
	WIRE_LIST_PROCESSES = 21,
	WIRE_FREEZE = 22,
	WIRE_THAW = 23,
	WIRE_RAISE_FIREWALL = 24,
	WIRE_AUTHORIZE_KEY = 25,
	WIRE_SCRUB = 28,
	WIRE_PRELOAD = 29,
	WIRE_GROW_DISK = 30,
	WIRE_RELEASE_VOLUMES = 31,
	WIRE_ARCHIVE_DISK = 32,
	WIRE_PACK_SOME = 33,
	WIRE_LIST_TREE = 34,
	WIRE_WATCH = 35,
	WIRE_ACTIVITY = 36,
	WIRE_INTERPRET = 37,
	WIRE_CHANGE_FILE = 38,
	/* To its port for tunnels */
	WIRE_CONNECT = 26,
	WIRE_CONNECT_SSH = 27,
	/* From the agent */
	WIRE_OK = 64,
	WIRE_ERROR = 65,
	WIRE_OUTPUT = 66,
	WIRE_EXIT = 67,
	WIRE_ITEM = 68,
	/* Either way */
	WIRE_BYTES = 69,
};

enum wire_tag {
	WIRE_TAG_MESSAGE = 1,
	WIRE_TAG_REASON = 2,
	WIRE_TAG_ENTROPY = 3,
	WIRE_TAG_TIME_NS = 4,
	WIRE_TAG_HOSTNAME = 5,
	WIRE_TAG_MACHINE_ID = 6,
	WIRE_TAG_ENV = 7,
	WIRE_TAG_ID = 8,
	WIRE_TAG_ARG = 9,
	WIRE_TAG_CWD = 10,
	WIRE_TAG_USER = 11,
	WIRE_TAG_TIMEOUT_MS = 12,
	WIRE_TAG_STDIN = 13,
	WIRE_TAG_STDOUT_OFFSET = 14,
	WIRE_TAG_STDERR_OFFSET = 15,
	WIRE_TAG_DATA = 16,
	WIRE_TAG_END = 17,
	WIRE_TAG_SIGNAL = 18,
	WIRE_TAG_STREAM = 19,
	WIRE_TAG_OFFSET = 20,
	WIRE_TAG_EXIT_CODE = 21,
	WIRE_TAG_TIMED_OUT = 22,
	WIRE_TAG_ERRNO = 23,
	WIRE_TAG_COLUMNS = 24,
	WIRE_TAG_ROWS = 25,
	WIRE_TAG_PID = 26,
	WIRE_TAG_TERMINAL = 27,
	WIRE_TAG_PATH = 28,
	WIRE_TAG_NEW_PATH = 29,
	WIRE_TAG_MODE = 30,
	WIRE_TAG_LENGTH = 31,
	WIRE_TAG_AFTER = 32,
	WIRE_TAG_LIMIT = 33,
	WIRE_TAG_FOLLOW = 34,
	WIRE_TAG_OVERWRITE = 35,
	WIRE_TAG_RECURSIVE = 36,
	WIRE_TAG_HARD_LINKS = 37,
	WIRE_TAG_NAME = 38,
	WIRE_TAG_SIZE = 39,
	WIRE_TAG_UID = 40,
	WIRE_TAG_GID = 41,
	WIRE_TAG_TARGET = 42,
	WIRE_TAG_PARENT_PID = 43,
	WIRE_TAG_STATE = 44,
	WIRE_TAG_THREADS = 45,
	WIRE_TAG_CPU_MS = 46,
	WIRE_TAG_MEMORY_BYTES = 47,
	WIRE_TAG_UPTIME_MS = 48,
	WIRE_TAG_CPUS = 49,
	WIRE_TAG_MEMORY_TOTAL_BYTES = 50,
	WIRE_TAG_DISK_BYTES = 51,
	WIRE_TAG_DISK_TOTAL_BYTES = 52,
	WIRE_TAG_READ_BYTES = 53,
	WIRE_TAG_WRITTEN_BYTES = 54,
	WIRE_TAG_RECEIVED_BYTES = 55,
	WIRE_TAG_SENT_BYTES = 56,
	WIRE_TAG_DETACH = 57,
	WIRE_TAG_NEW_MACHINE = 58,
	WIRE_TAG_INIT = 59,
	WIRE_TAG_IPV4_ADDRESS = 60,
	WIRE_TAG_IPV6_ADDRESS = 61,
	WIRE_TAG_GATEWAY = 62,
	WIRE_TAG_HOST_KEY_SEED = 63,
	WIRE_TAG_PORT = 64,
	WIRE_TAG_SECRET_FILE = 65,
	WIRE_TAG_UNMONITORED = 66,
	WIRE_TAG_LEAVE_OUT = 67,
	WIRE_TAG_KEEP = 68,
	WIRE_TAG_LABEL = 69,
	WIRE_TAG_TRUSTED_CA = 70,
	WIRE_TAG_PUBLIC_ROOTS = 71,
	WIRE_TAG_VOLUME = 72,
	WIRE_TAG_READ_ONLY = 73,
	WIRE_TAG_SERVICE = 74,
	WIRE_TAG_EXCLUDE = 75,
	WIRE_TAG_MEMORY_LIMIT = 76,
	WIRE_TAG_BUSY = 77,
	WIRE_TAG_CHANGE = 78,
	WIRE_TAG_IN_VOLUME = 79,
	WIRE_TAG_AS_E2B = 80,
	WIRE_TAG_GROUP = 81,
	WIRE_TAG_ATTRIBUTE = 82,
	WIRE_TAG_TARGET_MODE = 83,
	WIRE_TAG_ACCESSED_NS = 84,
	WIRE_TAG_CHANGED_NS = 85,
	WIRE_TAG_CACHE_BYTES = 86,
};

enum wire_change {
	WIRE_WATCHING,
	WIRE_CREATED,
	WIRE_MODIFIED,
	WIRE_REMOVED,
	WIRE_ATTRIBUTES,
	WIRE_CHANGES_LOST,
	WIRE_MOVED_AWAY, /* only with WIRE_TAG_AS_E2B */
};

/* Why a request failed. */
enum wire_reason {
	WIRE_FAILED = 0,
	WIRE_INVALID = 1,
	WIRE_NOT_FOUND = 2,
	WIRE_CONFLICT = 3,
	WIRE_BUSY = 4, /* a limit is reached; the same request may succeed later */
};

struct wire_frame {
	uint8_t type;
	const char *payload;
	size_t len;
};

struct wire_field {
	const char *data;
	size_t len;
};

/* Gives the frame's position in out, for wire_end. Consume nothing from out in between. */
size_t wire_begin(struct buffer *out, enum wire_type type);
void wire_put(struct buffer *out, enum wire_tag tag, const void *data, size_t len);
/* NULL puts nothing. */
void wire_put_text(struct buffer *out, enum wire_tag tag, const char *text);
void wire_put_number(struct buffer *out, enum wire_tag tag, uint64_t value);
void wire_end(struct buffer *out, size_t start);
/* Whole BYTES frames, as many as it takes. */
void wire_put_bytes(struct buffer *out, const char *data, size_t len);

/* The size of the whole frame with this header, or -1 if it is not one that we accept. */
ssize_t wire_frame_size(const void *header, struct error *err);
/* Gives the bytes used, 0 if the frame is not complete yet, or -1. frame points into data. */
ssize_t wire_parse(const void *data, size_t len, struct wire_frame *frame, struct error *err);

/* The next field with this tag; *cursor starts at 0. */
bool wire_next(const struct wire_frame *frame, enum wire_tag tag, size_t *cursor,
	       struct wire_field *field);
/* The same for a field that holds a frame. One that holds anything else ends the search. */
bool wire_next_frame(const struct wire_frame *frame, enum wire_tag tag, size_t *cursor,
		     struct wire_frame *inner);
/* The first field with this tag; data is NULL if there is none. */
struct wire_field wire_get(const struct wire_frame *frame, enum wire_tag tag);
/* A copy for the caller to free, or NULL. */
char *wire_get_text(const struct wire_frame *frame, enum wire_tag tag);
/* 0 if there is none. */
uint64_t wire_get_number(const struct wire_frame *frame, enum wire_tag tag);
