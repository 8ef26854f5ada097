#include "api/programs/inspect/dns/dns_records.h"

#include <arpa/nameser.h>

#include "lib/base/text.h"
#include "lib/net/cidr.h"

#define RECORDS_MAX 512
#define TYPE_CAA 257

/* What is left of one record's data. A read past its end gives zeroes, and marks it. */
struct reader {
	const ns_msg *message;
	const uint8_t *at, *end;
	bool is_broken;
};

static uint32_t take_number(struct reader *reader, unsigned bytes)
{
	uint32_t number = 0;

	reader->is_broken |= reader->end - reader->at < bytes;
	while (!reader->is_broken && bytes--)
		number = number << 8 | *reader->at++;
	return number;
}

static void take_bytes(struct reader *reader, size_t len, struct buffer *out)
{
	reader->is_broken |= (size_t)(reader->end - reader->at) < len;
	if (reader->is_broken)
		return;
	/* JSON could hold a NUL, but not everything that reads ours. */
	for (const uint8_t *end = reader->at + len; reader->at < end; reader->at++)
		buffer_append(out, *reader->at ? reader->at : (const uint8_t *)"\xff", 1);
}

static json_t *take_text(struct reader *reader, size_t len)
{
	autobuffer struct buffer text = { 0 };

	take_bytes(reader, len, &text);
	return json_from_text(buffer_text(&text));
}

static json_t *take_name(struct reader *reader)
{
	char name[NS_MAXDNAME] = "";
	int len = ns_name_uncompress(ns_msg_base(*reader->message), ns_msg_end(*reader->message),
				     reader->at, name, sizeof(name));

	reader->is_broken |= len < 0 || len > reader->end - reader->at;
	reader->at += reader->is_broken ? 0 : len;
	return json_from_text(reader->is_broken ? "" : name);
}

static void add_number(json_t *record, const char *field, struct reader *reader, unsigned bytes)
{
	json_object_set_new(record, field, json_integer(take_number(reader, bytes)));
}

/* Each of these gives the value, and adds the record's other fields. */
static json_t *read_address(struct reader *reader, json_t *record)
{
	size_t len = text_equal(text_field(record, "type"), "A") ? 4 : 16;

	if ((size_t)(reader->end - reader->at) != len)
		return NULL;

	struct cidr address = cidr_from_bytes(reader->at, len);

	reader->at = reader->end;
	return json_string(cidr_text(&address));
}

static json_t *read_name(struct reader *reader, json_t *record)
{
	return take_name(reader);
}

static json_t *read_mx(struct reader *reader, json_t *record)
{
	add_number(record, "priority", reader, 2);
	return take_name(reader);
}

static json_t *read_srv(struct reader *reader, json_t *record)
{
	add_number(record, "priority", reader, 2);
	add_number(record, "weight", reader, 2);
	add_number(record, "port", reader, 2);
	return take_name(reader);
}

/* Its strings are joined with nothing between them, as SPF and DKIM have it. */
static json_t *read_txt(struct reader *reader, json_t *record)
{
	autobuffer struct buffer text = { 0 };

	while (!reader->is_broken && reader->at < reader->end)
		take_bytes(reader, take_number(reader, 1), &text);
	return json_from_text(buffer_text(&text));
}

static json_t *read_soa(struct reader *reader, json_t *record)
{
	static const char *const numbers[] = { "serial", "refresh", "retry", "expire", "minimum" };
	json_t *server = take_name(reader);

	json_object_set_new(record, "mailbox", take_name(reader));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		add_number(record, numbers[i], reader, 4);
	return server;
}

static json_t *read_caa(struct reader *reader, json_t *record)
{
	add_number(record, "flags", reader, 1);
	json_object_set_new(record, "tag", take_text(reader, take_number(reader, 1)));
	return take_text(reader, reader->end - reader->at);
}

static const struct type {
	const char *name;
	int number;
	json_t *(*read)(struct reader *reader, json_t *record);
} types[] = {
	{ "A", ns_t_a, read_address },	    { "AAAA", ns_t_aaaa, read_address },
	{ "CNAME", ns_t_cname, read_name }, { "NS", ns_t_ns, read_name },
	{ "PTR", ns_t_ptr, read_name },	    { "MX", ns_t_mx, read_mx },
	{ "SRV", ns_t_srv, read_srv },	    { "TXT", ns_t_txt, read_txt },
	{ "SOA", ns_t_soa, read_soa },	    { "CAA", TYPE_CAA, read_caa },
};

int dns_type_number(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (text_equal(types[i].name, name))
			return types[i].number;
	return 0;
}

static bool add_record(json_t *records, const ns_msg *message, const ns_rr *given,
		       const struct type *type)
{
	struct reader reader = { message, given->rdata, given->rdata + given->rdlength, false };
	json_t *record = json_pack("{so ss sI}", "name", json_from_text(given->name), "type",
				   type->name, "ttl", (json_int_t)given->ttl);

	json_array_append_new(records, record);
	return json_object_set_new(record, "value", type->read(&reader, record)) == 0 &&
	       !reader.is_broken && reader.at == reader.end;
}

json_t *dns_read_records(const uint8_t *message, size_t len)
{
	autojson json_t *records = json_array();
	ns_msg parsed;
	ns_rr record;

	if (ns_initparse(message, len, &parsed) < 0 || ns_msg_count(parsed, ns_s_an) > RECORDS_MAX)
		return NULL;
	for (int i = 0; i < ns_msg_count(parsed, ns_s_an); i++) {
		if (ns_parserr(&parsed, ns_s_an, i, &record) < 0)
			return NULL;
		for (const struct type *type = types; type < types + ARRAY_SIZE(types); type++)
			if (type->number == record.type && record.rr_class == ns_c_in &&
			    !add_record(records, &parsed, &record, type))
				return NULL;
	}
	return json_incref(records);
}
