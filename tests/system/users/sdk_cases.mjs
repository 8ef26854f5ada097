// The TypeScript SDK, from its tarball. test_sdk_typescript.py runs each: sdk_cases.mjs NAME ARG...
import { deepEqual, equal, match, ok, rejects, throws } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

import * as sdk from "sandboxer";

const { Client, Sandbox } = sdk;
const MIB = 1 << 20;

async function listOf(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

const cases = {
  async noConfiguration() {
    const box = await Sandbox.create();
    equal((await box.run("echo hi")).stdout, "hi\n");
    const result = await box.run("tr a-z A-Z >/run/mark; echo no >&2; exit 3", { input: "kept" });
    deepEqual([result.stderr, result.exitCode], ["no\n", 3]);
    throws(() => result.check(), sdk.CommandFailedError);

    const child = await box.fork();
    await box.delete();
    equal(await child.files.readText("/run/mark"), "KEPT");
    await rejects(box.files.exists("/"), { name: "NotFoundError", message: /there is no sandbox/ });
    await rejects(Sandbox.create({ colour: "red" }), sdk.InvalidRequestError);
    await rejects(child.client.revokeDesktopLink(child.id, ".."), /neither an id nor a name/);
    await child[Symbol.asyncDispose]();
    deepEqual(await listOf(new Client().listSandboxes()), []);
  },

  async commands() {
    const box = await Sandbox.create();
    let all = "";
    const script = String.raw`printf '\303'; sleep 0.3; printf '\251'; yes | head -c 5000`;
    const cut = await box.run(script, { onStdout: (piece) => (all += piece), maxOutput: 100 });
    deepEqual([all, cut.truncated, cut.stdoutBytes.length], ["é" + "y\n".repeat(2500), true, 100]);
    deepEqual([...(await box.run(["printf", Buffer.from([255])])).stdoutBytes], [255]);

    const data = randomBytes(3 * MIB);
    ok(data.equals((await box.run("cat", { input: Readable.from([data]) })).stdoutBytes));
    equal((await box.run("head -c 1", { input: data })).stdoutBytes[0], data[0]);
    async function* failing() {
      yield "half";
      throw new RangeError("the source broke");
    }
    await rejects(box.run("cat", { input: failing() }), RangeError);

    const shell = await box.stream("read x; stty size", { terminal: {} });
    await shell.resize(100, 30);
    await shell.write("typed\n");
    equal((await shell.wait()).stdout, "typed\r\n30 100\r\n");

    const abort = new AbortController();
    const aborted = box.run("echo; sleep 600", {
      signal: abort.signal,
      onStdout: () => abort.abort(),
    });
    await rejects(aborted, { name: "AbortError" });
    equal((await box.command((await box.commands()).at(-1).id).wait()).signal, 9);

    const idle = await box.stream("sleep 600");
    await rejects(idle.wait({ signal: AbortSignal.timeout(10) }), { name: "TimeoutError" });

    const first = await box.start("echo one; read x; echo $x", { openStdin: true });
    for await (const output of first) if (output.offset + output.data.length === 4) break;
    await box.stop();
    await box.resume();
    const again = (await Sandbox.get(box.id)).command(first.id, { stdoutOffset: 4 });
    await again.write("two\n", { close: true });
    equal((await again.wait()).stdout, "two\n");
  },

  async filesAndTheRest() {
    const client = new Client();
    await client.createEnvironment({ name: "e", variables: { A: "v" } });
    const box = await Sandbox.create({ environment: "e", client });
    const odd = Buffer.from("/d/a b&c=+%2F#\xff", "latin1");

    await box.files.write(odd, "onetwo", { mode: "600" });
    equal(await box.files.readText(odd, { offset: 1, length: 3 }), "net");
    await box.files.move(odd, "/d/a b&#+");
    await rejects(box.files.read(odd), { errno: "ENOENT" });
    await box.files.download("/d", "tree");
    await rejects(box.files.download("/d", "tree"), /not empty/);
    await box.files.upload("tree", "/copy");
    equal((await box.run("cat /copy/*; echo $A")).stdout, "onetwov\n");
    deepEqual(
      readdirSync(".").filter((name) => name.startsWith(".")),
      [],
    );

    await box.snapshot("before");
    await box.files.remove("/copy", { recursive: true });
    await box.rollBack("before");
    equal((await listOf(box.files.list("/copy")))[0].mode, "0600");
    await box.forks({ count: 2, labels: { a: "b" } });
    equal((await listOf(client.listSandboxes({ limit: 1, label: "a=b" }))).length, 2);
    await box.setNetwork({ network: "none" });
    equal(box.info.network, "none");
    const image = await client.importImage("a/b:c", client.getArchive(box.id, { path: "/etc" }));
    await client.deleteImage(image.name);

    const key = await client.createKey({ name: `k${box.id}`, scopes: ["read"] });
    await rejects(new Client({ token: key.secret }).deleteSandbox(box.id), sdk.ForbiddenError);
    await client.revokeKey(key.id);
    match(await client.getNodeMetrics(), /^# /);
    equal((await client.getDataRetention()).namedSnapshots, 1);
  },

  async volumes() {
    const client = new Client();
    const volume = await client.volumes.create("ts-data", { sizeMib: 128 });
    await volume.files.write("/a", "one");
    const box = await Sandbox.create({ volumes: { "/data": volume }, memoryMib: 256 });
    (await box.run("cp /data/a /data/b")).check();
    equal((await volume.refresh()).usedBy[0].sandboxId, box.id);
    await box.delete();

    const copy = await volume.clone("ts-copy");
    await volume.delete();
    equal(await (await client.volumes.get("ts-copy")).files.readText("/b"), "one");
    ok((await client.storage()).items.some(({ id }) => id === copy.id));
    const how = { input: Readable.from(["no "]), volumes: ["ts-copy:/d:ro"], memoryMib: 256 };
    const result = await Sandbox.runOnce({ command: "cat - /d/b; ! touch /d/c", ...how });
    deepEqual([result.check().stdout, result.outOfMemory], ["no one", false]);
    await copy.delete();
    deepEqual(await listOf(client.volumes.list()), []);
  },

  async syncWatchAndForward() {
    const box = await Sandbox.create({ memoryMib: 256 });
    const exclude = ["*.o"];
    mkdirSync("local");
    for (const name of ["a", "b.o", "n".repeat(200), "\xff"])
      writeFileSync(Buffer.from(`local/${name}`, "latin1"), "text");
    symlinkSync("a", "local/link");
    await box.run("mkdir -p /w/old; touch /w/old/gone /w/old/kept.o");

    const watch = await box.files.watch("/w", { recursive: true, exclude });
    deepEqual(await box.files.sync("local", "/w", { exclude, delete: true }), {
      sent: 4,
      removed: 1,
    });
    for await (const change of watch) {
      deepEqual(change, { change: "removed", path: "old/gone", directory: false });
      watch.close();
    }
    equal((await box.files.sync("local", "/w", { exclude })).sent, 0);
    await box.files.download("/w", "back", { exclude: ["n*", "?"] });
    deepEqual([...readdirSync("back"), ...readdirSync("back/old")], ["link", "old", "kept.o"]);

    await box.start("nc -ll -p 7000 -e wc -c");
    await box.run("until nc 127.0.0.1 7000 </dev/null; do sleep 0.1; done");
    const forward = await box.forward(7000);
    equal(Number(await text(connect(forward.port, forward.host).end(Buffer.alloc(MIB)))), MIB);
    await forward.close();
    await rejects(box.client.connectToPort(box.id, 7001), sdk.SandboxFailedError);
    await box.delete();
  },

  async images() {
    const box = await Sandbox.create({ memoryMib: 256 });
    const { images } = box.client;
    equal((await box.commit("ts/one")).name, "ts/one");
    await box.delete();
    await images.export("ts/one", "one.tar");
    await images.delete("ts/one");
    const image = await images.import("ts/two", "one.tar", { env: { A: "b" } });
    ok(image.kind === "oci" && image.env.includes("A=b"));
    await images.delete("ts/two");
  },

  async lostAnswers(token, createUrl, execUrl, outputUrl) {
    const { id, info } = await Sandbox.create({ client: new Client({ url: createUrl, token }) });
    equal((await listOf(new Client().listSandboxes())).length, 1);

    const client = new Client({ url: execUrl, token });
    await rejects(
      client.exec(id, { argv: ["sh", "-c", "echo ran >>/log"] }),
      sdk.ConnectionFailedError,
    );
    equal((await client.exec(id, { argv: ["cat", "/log"] })).stdout, "ran\n");

    const { stdout } = await new Sandbox(info, new Client({ url: outputUrl, token })).run(
      "seq 50000",
    );
    equal(stdout, Array.from({ length: 50000 }, (_, n) => `${n + 1}\n`).join(""));
  },

  async rateLimit(token) {
    const impatient = new Client({ token, retries: 0 });
    await rejects(async () => {
      for (let i = 0; i < 1000; i++) await impatient.getStatus();
    }, sdk.RateLimitedError);
    ok((await new Client({ token }).getStatus()).emulated);
  },

  async memory() {
    setFlagsFromString("--expose-gc");
    const collect = runInNewContext("gc");
    const box = await Sandbox.create();
    const inUse = [];
    let count = 0;
    const measure = () => {
      if (++count % 8) return;
      collect();
      collect(); // the first only begins to free buffers
      const { heapUsed, arrayBuffers } = process.memoryUsage();
      inUse.push(heapUsed + arrayBuffers);
    };
    async function* source() {
      for (let i = 0; i < 12 * 4; i++, measure()) yield randomBytes(MIB / 4);
    }

    await box.files.write("/big", source());
    for await (const chunk of box.files.stream("/big")) measure(chunk);
    await box.run("head -c 8m /big", { maxOutput: 1, onStdout: measure });
    const growth = Math.max(...inUse) - Math.min(...inUse);
    ok(inUse.length > 10 && growth < 5 * MIB, `it grew by ${growth} bytes`);
  },

  webhook(secret, body, freshText, staleText) {
    const [fresh, stale] = [JSON.parse(freshText), JSON.parse(staleText)];
    equal(sdk.verifyWebhook(secret, Buffer.from(body), fresh).id, "m1");
    equal(sdk.verifyWebhook(secret, body, new Map(Object.entries(fresh))).type, "sandbox.ready");
    throws(() => sdk.verifyWebhook(secret, body, stale), /stale/);
    throws(() => sdk.verifyWebhook(secret, `${body} `, fresh), /no signature matches/);
    throws(() => sdk.verifyWebhook(secret, body, {}), sdk.WebhookError);
  },

  async code(url, token) {
    const client = new Client({ url, token });
    const box = await Sandbox.create({
      client,
      image: "interpreter",
      memoryMib: 1024,
      pull: false,
    });
    let heard = "";
    const how = { language: "typescript", onStdout: (text) => (heard += text) };
    const run = await box.runCode("const x: number = 6; console.log('hi')", how);
    deepEqual([run.stdout, heard, run.error], ["hi\n", "hi\n", null]);
    equal((await box.runCode("x * 7", how)).text, "42");
    equal((await box.runCode("throw new RangeError('no')", how)).error.name, "RangeError");
    const plot = await box.runCode("import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()");
    equal(String(plot.results[0].png.subarray(1, 4)), "PNG");
    ok((await box.runCode("import time; time.sleep(600)", { timeoutMs: 1000 })).timedOut);

    const context = await box.contexts.create({ language: "javascript" });
    ok((await box.contexts.list()).some(({ id }) => id === context.id));
    await box.runCode("let y = 1", { context });
    equal((await box.runCode("y + 1", { context })).text, "2");
    await box.contexts.restart(context);
    equal((await box.runCode("y", { context })).error.name, "ReferenceError");
    await box.contexts.delete(context);
    await rejects(box.runCode("1", { context }), sdk.NotFoundError);
    await box.delete();
  },

  async noDaemon() {
    await rejects(Sandbox.create(), { name: "ConnectionFailedError", message: /sbx up/ });
  },

  async everyOperation(url) {
    const client = new Client({ url, token: "t" });
    const operations = Object.getPrototypeOf(Client.prototype);

    for (const name of Object.getOwnPropertyNames(operations).filter((n) => n !== "constructor")) {
      const parameters = /\((.*)\)/.exec(operations[name].toString())[1].split(", ");
      const result = client[name](
        ...parameters.map((p) => (/^(options|extras)/.test(p) ? {} : "X")),
      );
      await rejects(result.next ? result.next() : result, /recorded/);
    }
  },
};

await cases[process.argv[2]](...process.argv.slice(3));
