/* Any requests to the daemon. A piece that starts with '<' has the agent finish a command. */
#include "lib/proto/wire.h"
#include "tests/fuzz/daemon/bench.h"

#define PIECES_MAX 32

static void finish_command(struct bench *bench, struct input output)
{
	autobuffer struct buffer frames = { 0 };

	buffer_printf(&frames, "OK 1\n");
	wire_end(&frames, wire_begin(&frames, WIRE_OK));

	size_t frame = wire_begin(&frames, WIRE_OUTPUT);

	wire_put_number(&frames, WIRE_TAG_STREAM, 1);
	wire_put(&frames, WIRE_TAG_DATA, output.data, output.len);
	wire_end(&frames, frame);
	frame = wire_begin(&frames, WIRE_EXIT);
	wire_put_number(&frames, WIRE_TAG_EXIT_CODE, 0);
	wire_end(&frames, frame);
	bench_send_as_agent(bench, frames.data, frames.len);
}

static void run(struct input *input)
{
	struct bench *bench = bench_begin();
	struct input piece;

	for (unsigned i = 0; i < PIECES_MAX && input_next_piece(input, &piece); i++) {
		if (piece.len && *piece.data == '<')
			finish_command(bench, piece);
		else
			bench_send(bench, piece);
	}
	bench_end(bench);
}

#define HEAD(line) line BENCH_HEAD_END
#define EVENTS "\r\nAccept: application/x-ndjson"
#define BODY(text) "\n\n" text PIECE_END
#define RPC(method, params) \
	HEAD("POST /mcp")   \
	BODY("{'jsonrpc':'2.0','id':1,'method':'" method "','params':{" params "}}")
#define TOOL(name, arguments) RPC("tools/call", "'name':'" name "','arguments':{" arguments "}")
#define COMMAND BENCH_SANDBOX "/commands/c"

static const char *const seeds[] = {
	HEAD("GET /v1/status") BODY("") HEAD("GET /v1/sandboxes?limit=1&cursor=0") BODY(""),
	HEAD("GET " BENCH_SANDBOX) BODY("") HEAD("DELETE /v1/sandboxes/" BENCH_SANDBOX_ID) BODY(""),
	HEAD("GET " BENCH_SANDBOX "/log?log=console&offset=1") BODY(""),
	HEAD("POST /v1/shutdown") BODY("{}") HEAD("GET /v1/kernels") BODY(""),
	HEAD("PUT /v1/kernels/a") BODY("ELF"),
	HEAD("GET /v1/kernels") BODY("") HEAD("DELETE /v1/kernels/a") BODY(""),
	HEAD("POST /v1/sandboxes") EVENTS BODY("{'name':'a','image':'base','cpus':2,'memoryMib':"
					       "128,'env':{'A':'b'},'cold':false}"),
	HEAD("POST /v1/sandboxes")
		BODY("{'kernel':null,'bootArgs':'a','pinCpus':[0],'trace':true,'name':'box'}"),
	HEAD("POST /v1/sandboxes") "\r\nIdempotency-Key: k" BODY(
		"{'labels':{'a':'b'},'ttlMs':1,'diskMib':9,'init':true,'autoSnapshotMs':1000}"),
	HEAD("POST /v1/sandboxes") BODY("{'from':'s','diskOpsPerSecond':1}"),
	HEAD("POST " BENCH_SANDBOX "/fork") EVENTS BODY("{'count':2,'env':{'A':'b'}}"),
	HEAD("POST " BENCH_SANDBOX "/stop") BODY("{'keepMemory':false}")
		HEAD("POST " BENCH_SANDBOX "/resume") BODY(""),
	HEAD("POST " BENCH_SANDBOX "/pause") BODY("") HEAD("POST " BENCH_SANDBOX "/extend")
		BODY("{'byMs':1}"),
	HEAD("POST " BENCH_SANDBOX "/snapshots") BODY("{'name':'s'}")
		HEAD("POST " BENCH_SANDBOX "/rollback") BODY("{'snapshot':'s'}"),
	HEAD("GET /v1/snapshots?sandboxId=" BENCH_SANDBOX_ID) BODY("")
		HEAD("DELETE /v1/snapshots/s") BODY(""),
	HEAD("GET /v1/images?limit=1") BODY("") HEAD("GET /v1/images/b%61se") BODY("")
		HEAD("GET /v1/sandboxes?label=a=b") BODY(""),
	HEAD("POST /v1/images") BODY("{'reference':'a/b:c','username':'u','plainHttp':true}")
		HEAD("PUT /v1/images/a") BODY("tar"),
	HEAD("GET " BENCH_SANDBOX "/files?path=%2Fa&limit=1") BODY("") "<",
	HEAD("GET " BENCH_SANDBOX "/files/archive?path=a") BODY("") "<",
	HEAD("PUT " BENCH_SANDBOX "/files/content?path=a&mode=644") BODY("b") "<",
	HEAD("POST " BENCH_SANDBOX "/files/move") BODY("{'from':'a','to':'b'}") "<",
	HEAD("GET " BENCH_SANDBOX "/metrics")
		BODY("") "<" PIECE_END HEAD("GET " BENCH_SANDBOX "/commands") BODY("") "<",
	HEAD("POST /v1/sandboxes")
		BODY("{'allow':['*.a.test','192.0.2.0/24','2001:db8::1'],'bandwidthMbit':1}"),
	HEAD("GET " BENCH_SANDBOX "/network") BODY("") HEAD("GET " BENCH_SANDBOX "/ports") BODY(""),
	HEAD("POST " BENCH_SANDBOX "/ssh-keys") BODY("{'publicKey':'a AAAAAWFi c','user':'u'}") "<",
	HEAD("POST /v1/run") BODY("{'argv':['a'],'sandbox':{'cold':true}}"),
	HEAD("POST /v1/execute") BODY("{'code':'a','language':'python','timeoutMs':1}"),
	HEAD("POST /v1/inspect/cors")
		BODY("{'url':'http://a.test','origin':'null','headers':['a']}")
			HEAD("GET /v1/inspect/caller") BODY(""),
	RPC("initialize", "'protocolVersion':'2025-06-18'") RPC("tools/list", ""),
	RPC("server/discover", "'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28'}"),
	TOOL("search", "'query':'list files','limit':1") TOOL("list_sandboxes", ""),
	TOOL("create_sandbox", "'name':'a','allow':['a.test'],'ttlMs':1"),
	TOOL("write_file", "'sandbox':'box','path':'/a b','contentBase64':'Yg=='"),
	TOOL("run_command", "'sandbox':'box','command':'a'")
		TOOL("host_port", "'sandbox':'box','port':1"),
	HEAD("POST /v1/environments")
		BODY("{'name':'e','variables':{'A':'b','C':{'value':'d','secret':false}},'files':{'"
		     "~/a':'Yg=='},'repositories':{'a.test':{'username':'u','password':'p'}}}")
			HEAD("POST /v1/sandboxes") BODY("{'environment':'e','monitoring':false}")
				HEAD("POST /v1/environments/e/upgrade") BODY(""),
	HEAD("POST /v1/keys") BODY("{'name':'k','scopes':['read'],'sandboxes':['box'],'"
				   "environments':[],'expiresInMs':1}") HEAD("DELETE /v1/keys/k")
		BODY(""),
	HEAD("POST /v1/accounts") BODY("{'name':'a','quotas':{'cpus':1}}")
		HEAD("POST /v1/accounts/a/close") BODY("{'confirm':'a'}")
			HEAD("POST /v1/account/reopen") BODY("{'recoveryCode':'x'}"),
	HEAD("POST /v1/webhooks")
		BODY("{'url':'https://u@[2001:db8::1]:1/a','events':['sandbox.ready']}")
			HEAD("GET /v1/webhooks") BODY(""),
	HEAD("GET /v1/usage?from=2026-01-01&account=operator") BODY("") HEAD("GET /v1/audit")
		BODY("") HEAD("GET /v1/metrics") BODY(""),
	HEAD("POST /v1/run") BODY("{'argv':['a'],'sandbox':{'kernel':'k'}}"),
	HEAD("POST " BENCH_SANDBOX "/exec")
		BODY("{'argv':['a',{'base64':'Yg=='}],'input':'Yw==','encoding':'base64',"
		     "'env':{'A':'b'},'cwd':'/','user':'u','timeoutMs':1000}") "<output",
	HEAD("POST " BENCH_SANDBOX "/exec")
		EVENTS BODY("{'argv':['a'],'input':'b','openStdin':true}") "<output",
	HEAD("GET " COMMAND "/output?stdoutOffset=1&stderrOffset=2") BODY("") "<output",
	HEAD("POST " COMMAND "/signal") BODY("{'signal':9}") "<",
	HEAD("POST " COMMAND "/stdin?close=false") "\r\nExpect: 100-continue\r\n"
						   "Transfer-Encoding: chunked\r\n\r\n" PIECE_END
						   "1\r\na\r\n0\r\n\r\n" PIECE_END "<",
};

static void make_seeds(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
		seed_text(seeds[i]);
		seed_finish();
	}
}

FUZZ_TARGET("daemon", run, make_seeds, bench_set_up)
