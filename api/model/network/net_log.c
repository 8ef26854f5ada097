#include "api/model/network/net_log.h"

#include "api/model/json_values.h"
#include "lib/base/clock.h"
#include "lib/base/printable.h"

#define FORMAT 1
#define TEXT_MAX 400

#define TEXTS(X) X(kind) X(verdict) X(name) X(address) X(method) X(path) X(reason) X(secrets)

static void put_key(struct buffer *key, const struct net_event *event)
{
	char numbers[32];

#define PUT(member)                                                                              \
	buffer_append(key, event->member, event->member ? strnlen(event->member, TEXT_MAX) : 0); \
	buffer_append(key, "\n", 1);
	TEXTS(PUT)
#undef PUT
	buffer_append(key, numbers,
		      snprintf(numbers, sizeof(numbers), "%u %u", event->port, event->status));
}

static json_t *shown(const char *text)
{
	autofree char *printable = text ? printable_bytes(text, strnlen(text, TEXT_MAX)) : NULL;

	return printable && *printable ? json_string(printable) : json_null();
}

static json_t *new_record(const struct net_event *event)
{
	json_t *record = json_pack(
		"{si so so sI si si si si}", "format", FORMAT, "port", json_from_count(event->port),
		"status", json_from_count(event->status), "firstMs", (json_int_t)event->first_ms,
		"lastMs", 0, "count", 0, "bytesSent", 0, "bytesReceived", 0);

#define SET(member) json_object_set_new(record, #member, shown(event->member));
	TEXTS(SET)
#undef SET
	return record;
}

static void add_to(json_t *record, const char *field, uint64_t amount)
{
	json_t *sum = json_object_get(record, field);

	json_integer_set(sum, (json_integer_value(sum) + amount) & INT64_MAX);
}

bool net_log_add(json_t *records, const struct net_event *event, size_t max)
{
	autobuffer struct buffer key = { 0 };

	put_key(&key, event);

	json_t *record = json_object_get(records, key.data);

	if (!record &&
	    (json_object_size(records) >= max ||
	     json_object_set_new_nocheck(records, key.data, record = new_record(event)) < 0))
		return false;
	add_to(record, "count", event->count);
	add_to(record, "bytesSent", event->bytes_sent);
	add_to(record, "bytesReceived", event->bytes_received);
	json_integer_set(json_object_get(record, "lastMs"), event->last_ms);
	return true;
}

void net_log_put_line(struct buffer *out, const json_t *record)
{
	autofree char *text = json_dumps(record, JSON_COMPACT);

	buffer_printf(out, "%s\n", text);
}

static void add_line(json_t *records, const char *text, size_t len)
{
	autojson json_t *line = json_loadb(text, len, 0, NULL);
	struct net_event event = {
#define GET(member) .member = json_string_value(json_object_get(line, #member)),
		TEXTS(GET)
#undef GET
			.port = (uint16_t)number_field(line, "port"),
		.status = (uint16_t)number_field(line, "status"),
		.count = number_field(line, "count"),
		.bytes_sent = number_field(line, "bytesSent"),
		.bytes_received = number_field(line, "bytesReceived"),
		.first_ms = number_field(line, "firstMs"),
		.last_ms = number_field(line, "lastMs"),
	};

	if (number_field(line, "format") == FORMAT && event.kind && event.verdict)
		net_log_add(records, &event, SIZE_MAX);
}

struct ranked {
	json_t *record;
	long long last_ms;
	size_t order;
};

static int by_time(const void *first, const void *second)
{
	const struct ranked *a = first, *b = second;

	if (a->last_ms != b->last_ms)
		return a->last_ms < b->last_ms ? -1 : 1;
	return a->order < b->order ? -1 : a->order > b->order;
}

static json_t *to_api(json_t *record)
{
	autofree char *names = xstrdup(text_field(record, "secrets"));
	json_t *secrets = json_array();

	for (char *rest, *name = strtok_r(names, ",", &rest); name;
	     name = strtok_r(NULL, ",", &rest))
		json_array_append_new(secrets, json_string(name));
	json_object_update_new(
		record,
		json_pack("{so so so}", "secrets", secrets, "firstAt",
			  json_from_time(number_field(record, "firstMs") * NS_PER_MS), "lastAt",
			  json_from_time(number_field(record, "lastMs") * NS_PER_MS)));
	json_object_del(record, "format");
	json_object_del(record, "firstMs");
	json_object_del(record, "lastMs");
	return record;
}

json_t *net_log_read(const char *lines, size_t len)
{
	autojson json_t *records = json_object();
	json_t *listed = json_array(), *record;
	const char *key;
	size_t count = 0;

	for (const char *end, *stop = lines + len; (end = memchr(lines, '\n', stop - lines));
	     lines = end + 1)
		add_line(records, lines, end - lines);

	autofree struct ranked *all = xcalloc(json_object_size(records) + 1, sizeof(*all));

	json_object_foreach(records, key, record) {
		all[count] = (struct ranked){ record, number_field(record, "lastMs"), count };
		count++;
	}
	qsort(all, count, sizeof(*all), by_time);
	for (size_t i = count - MIN(count, NET_LOG_RECORDS_MAX); i < count; i++)
		json_array_append(listed, to_api(all[i].record));
	return listed;
}
