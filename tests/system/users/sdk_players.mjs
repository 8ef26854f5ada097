// TypeScript's part of sdk_players.py: sdk_players.mjs CASE URL [JSON]
import { deepEqual, equal, match, ok, rejects } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";

import * as sdk from "sandboxer";

const [name, url, request] = process.argv.slice(2);
const client = new sdk.Client({ url, token: "t", retries: 0 });
const box = await sdk.Sandbox.get("b", { client });

const cases = {
  async call() {
    const [path, given, options, hear] = JSON.parse(request);
    const names = path.split(".");
    const method = names.pop();
    const owner = names.reduce((it, key) => it[key], { client, box, Sandbox: sdk.Sandbox });
    const heard = [];

    for (const callback of hear) options[callback] = (text) => heard.push(text);
    if (owner === sdk.Sandbox) options.client = client;
    const outcome = await owner[method](...given, options).then(
      (value) => ({ value }),
      (error) => ({ error: String(error) }),
    );
    console.log(JSON.stringify({ heard, ...outcome }, (k, v) => (k === "client" ? undefined : v)));
  },

  async cancelledBuild() {
    const abort = new AbortController();
    const how = { signal: abort.signal, onLog: () => abort.abort() };
    await rejects(client.images.build("app", "context", how), { name: "AbortError" });
    // The stand-in answers this once the build's connection has closed.
    await client.getStatus();
  },

  async code() {
    const context = await box.contexts.create({ language: "bash", cwd: "/w" });
    deepEqual(await box.contexts.list(), [context]);
    const heard = [];
    const hear = (piece) => heard.push(piece);
    const how = { onStdout: hear, onStderr: hear, onResult: hear };
    const run = await box.runCode("x", { context, env: { a_b: "1" }, timeoutMs: 5, ...how });
    deepEqual(heard, ["a", "e", run.results[0], "é", run.results[1]]);
    deepEqual([run.stdout, run.stderr, run.text], ["aé", "e", "42"]);
    deepEqual(run.results[0].png, Buffer.from("\x89PNG", "latin1"));
    deepEqual([run.error.name, run.executionCount], ["ValueError", 3]);
    deepEqual([run.timedOut, run.truncated], [true, false]);
    await box.contexts.interrupt("python");
    await box.contexts.restart(context);
    await box.contexts.delete(context);
  },

  async unrulyCode() {
    let run = await box.runCode("x", { maxOutput: 4 });
    deepEqual([run.stdout, run.truncated], ["01\n[... 6 bytes left out ...]\n89", true]);
    deepEqual([run.text, run.error], [undefined, null]);
    let heard = 0;
    run = await box.runCode("x", { onResult: () => heard++ });
    deepEqual([heard, run.results.length, run.truncated], [3, 2, true]);
    await rejects(box.runCode("x"), sdk.ConnectionFailedError);
    await rejects(box.runCode("x"), sdk.NotFoundError);
    await rejects(box.runCode("x", { onStdout: BigInt }), SyntaxError);
    await rejects(box.runCode("x", { onResult: [] }), /callback/);
    await client.getStatus();
  },

  async silence() {
    const key = Symbol.for("undici.globalDispatcher.1");
    globalThis[key] = new globalThis[key].constructor({ headersTimeout: 1, bodyTimeout: 1 });
    const plain = globalThis.fetch(`${url}/v1/sandboxes/b/commit`, { method: "POST" });
    await Promise.all([
      rejects(
        plain.then((response) => response.text()),
        ({ cause }) => /TIMEOUT/.test(cause.code),
      ),
      box.commit("app"),
    ]);
  },

  async watch() {
    const watch = await box.files.watch("/w", { recursive: true, exclude: ["*.o", "tmp/"] });
    for await (const { change, path } of watch) {
      deepEqual([change, path], ["created", "a"]);
      break;
    }
    setTimeout(() => watch.close(), 50);
    const rest = [];
    for await (const { path } of watch) rest.push(path);
    deepEqual(rest, ["b"]);

    for await (const change of await box.files.watch("/ends")) ok(!change);
    const broken = await box.files.watch("/breaks");
    await rejects(broken[Symbol.asyncIterator]().next(), /watch again/);
    await rejects(box.files.watch("/missing"), sdk.NotFoundError);
  },

  async forward() {
    const forward = await box.forward(80);
    const dial = ({ port, host }) => connect({ port, host, allowHalfOpen: true });
    const data = randomBytes(3 << 20);
    const expected = Buffer.concat([Buffer.from("hello"), data]);
    const echo = async () => ok(expected.equals(await buffer(dial(forward).end(data))));

    await Promise.all([echo(), echo()]);
    await rejects(box.forward(80, { localPort: forward.port }), /another localPort/);
    const open = dial(forward);
    await once(open, "data");
    await Promise.all([rejects(buffer(open), { code: "ECONNRESET" }), forward.close()]);
    await rejects(buffer(dial(forward)), { code: "ECONNREFUSED" });

    const [refused, warned] = [await box.forward(81), once(process, "warning")];
    await rejects(buffer(dial(refused)), { code: "ECONNRESET" });
    match((await warned)[0].message, /refused with 403/);
    await refused.close();
    equal(forward.host, "127.0.0.1");
  },
};

await cases[name]();
