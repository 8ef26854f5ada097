/*
 * Any requests to the E2B front, where every token is good. A piece that starts with '<' is what
 * the agent answers: as a command's output, as bytes, or as a file's name.
 */
#include <endian.h>
#include <stdio.h>

#include "api/core/callers.h"
#include "api/front/e2b/tokens.h"
#include "lib/proto/wire.h"
#include "tests/fuzz/daemon/bench.h"

#define PIECES_MAX 32

typeof(token_admit) __wrap_token_admit;

bool __wrap_token_admit(struct request *request, const char *kind, const char *token,
			char subject[MACHINE_ID_SIZE])
{
	snprintf(subject, MACHINE_ID_SIZE, BENCH_SANDBOX_ID);
	return caller_from_key(request->core, BENCH_KEY, &request->caller, &(struct error){ 0 }) >
	       0;
}

static void answer_as_agent(struct bench *bench, struct input said)
{
	bool is_output = said.data[1] == 'o', is_item = said.data[1] == 'i';
	autobuffer struct buffer frames = { 0 };

	buffer_printf(&frames, "OK 1\n");
	if (is_output)
		wire_end(&frames, wire_begin(&frames, WIRE_OK));

	size_t frame = wire_begin(&frames, is_output ? WIRE_OUTPUT
					   : is_item ? WIRE_ITEM
						     : WIRE_BYTES);

	wire_put_number(&frames, WIRE_TAG_STREAM, 1);
	wire_put(&frames, is_item ? WIRE_TAG_NAME : WIRE_TAG_DATA, said.data + 2, said.len - 2);
	wire_put(&frames, WIRE_TAG_PATH, said.data + 2, said.len - 2);
	wire_end(&frames, frame);
	wire_end(&frames, wire_begin(&frames, is_output ? WIRE_EXIT : WIRE_OK));
	bench_send_as_agent(bench, frames.data, frames.len);
}

static void run(struct input *input)
{
	struct bench *bench = bench_begin();
	struct input piece;

	for (unsigned i = 0; i < PIECES_MAX && input_next_piece(input, &piece); i++) {
		if (piece.len >= 2 && *piece.data == '<')
			answer_as_agent(bench, piece);
		else
			bench_send(bench, piece);
	}
	bench_end(bench);
}

#define HEAD(line) line " HTTP/1.1\r\nHost: a\r\nX-API-Key: " BENCH_KEY "\r\nX-Access-Token: t"
#define BODY(text) "\n\n" text PIECE_END
#define ASK(line, body) HEAD(line) BODY(body)
#define AGENT(text) "<" text PIECE_END
#define BOX "/sandboxes/box"
#define FILES "POST /filesystem.Filesystem/"
#define PROCESS "POST /process.Process/"

static const char *const seeds[] = {
	ASK("POST /sandboxes", "{'templateID':'base:a','timeout':1,'metadata':{'a':'b'}}"),
	ASK("GET /v2/sandboxes?metadata=a%3Db&state=running&startedAfter=2001-01-01T00:00:00.1Z"
	    "&limit=1&nextToken=z",
	    ""),
	ASK("GET " BOX, "") ASK("POST " BOX "/connect", "{'timeout':9}")
		ASK("POST " BOX "/pause", ""),
	ASK("PUT " BOX "/network",
	    "{'allowOut':['a.test','192.0.2.1'],'denyOut':['192.0.0.0/8'],"
	    "'rules':{'a.test':[{'transform':{'headers':{'A':'${e2b.secrets.b}'}}}]}}"),
	ASK("POST /secrets", "{'name':'a','value':'b'}") ASK("GET /secrets", "")
		ASK("DELETE /secrets/a", ""),
	ASK("POST /v3/templates", "{'name':'a:b','tags':['c']}") ASK("GET /templates/a/files/1", "")
		ASK("POST /templates/tags", "{'target':'a:b','tags':['a:c']}"),
	ASK(FILES "Stat", "{'path':'a'}") AGENT("ia") ASK(FILES "ListDir", "{'depth':2}")
		AGENT("i/a"),
	ASK(FILES "Move", "{'source':'a','destination':'b/c'}") AGENT("b"),
	ASK(PROCESS "SendInput", "{'process':{'pid':1},'input':{'stdin':'YQ=='}}") AGENT("b"),
	ASK("GET /files?path=a&username=u", "") AGENT("bdata"),
	HEAD("POST /files") "\r\nContent-Type: multipart/form-data; boundary=b" BODY(
		"--b\r\nContent-Disposition: form-data; filename='a'\r\n\r\nx\r\n--b--\r\n")
		AGENT("b") AGENT("ia"),
	HEAD("POST /files?path=a") "\r\nContent-Encoding: gzip" BODY("\37\213\10"),
	ASK("POST /execute", "{'code':'a','language':'b'}")
		AGENT("b{'stdout':'a'}\n{'results':[{'main':true,'text':'a','png':'YQ=='}]}\n"
		      "{'executionCount':1,'error':{'name':'a','value':'b','traceback':'c'}}\n"),
	ASK("POST /contexts", "{'cwd':'/'}") AGENT("b{'id':'a','language':'b','cwd':'c'}\n"),
};

static const char *const streamed[][2] = {
	{ HEAD(PROCESS "Start") "\r\nAuthorization: Basic dTo=",
	  "{'process':{'cmd':'a','args':['b'],'envs':{'C':'d'}},'pty':{'size':{'cols':1}}}" },
	{ HEAD(PROCESS "StreamInput"), "{'start':{'process':{'pid':1}}}" },
	{ HEAD(FILES "WatchDir"), "{'path':'a','recursive':true}" },
};

static void make_seeds(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
		seed_text(seeds[i]);
		seed_finish();
	}
	for (size_t i = 0; i < ARRAY_SIZE(streamed); i++) {
		seed_text(streamed[i][0]);
		seed_bytes("\n\n", sizeof("\n\n"));
		seed_bytes(&(uint32_t){ htobe32(strlen(streamed[i][1])) }, sizeof(uint32_t));
		seed_text(streamed[i][1]);
		seed_text(PIECE_END AGENT("ooutput"));
		seed_finish();
	}
}

FUZZ_TARGET("e2b", run, make_seeds, bench_set_up)
