// TypeScript's part of test_sdk_rules.py: sdk_rules.mjs NAME URL JSON...
import { deepEqual, equal, match, rejects } from "node:assert/strict";
import { once } from "node:events";
import { setImmediate } from "node:timers/promises";

import * as sdk from "sandboxer";

const [name, url, ...given] = process.argv.slice(2);
const client = new sdk.Client({ url, token: "t", retries: 1 });
const box = await sdk.Sandbox.get("b", { client });
const makers = [(how) => sdk.Sandbox.create({ client, ...how }), (how) => box.fork(how)];

const cases = {
  async exception() {
    const onProgress = () => {
      throw new RangeError("enough");
    };
    for (const make of makers) await rejects(make({ onProgress }), RangeError);
  },

  async abort() {
    for (const make of makers) {
      const abort = new AbortController();
      const making = make({ signal: abort.signal, onProgress: () => abort.abort() });
      await rejects(making, { name: "AbortError" });
      await rejects(make({ signal: abort.signal }), { name: "AbortError" });
    }
  },

  async failedCreate(key) {
    const making = sdk.Sandbox.create({ client, idempotencyKey: key ?? undefined });
    await rejects(making, sdk.SandboxerError);
  },

  async leftBehind() {
    const warned = once(process, "warning");
    await rejects(sdk.Sandbox.create({ client }), /refused with 500/);
    match((await warned)[0].message, /deleteSandboxesOfRequest.*auto-/);
  },

  async deletes() {
    await box.delete();
    await client.deleteSnapshot("s");
    deepEqual(await client.revokeKey("k"), []);
    await rejects(box.delete(), sdk.NotFoundError);
  },

  async labels() {
    for (const label of [{ team: "a&b", tier: "x=y" }, ["team", "tier=1"], "team=web"])
      await client.listSandboxes({ label }).next();
  },

  async wrongTypes() {
    const mistakes = [
      [/label/, () => client.listSandboxes({ label: 7 }).next()],
      [/label/, () => client.listSandboxes({ label: { team: undefined } }).next()],
      [/label/, () => client.listSandboxes({ label: { "a=b": "c" } }).next()],
      [/label/, () => client.listSandboxes({ label: new Map([["team", "web"]]) }).next()],
      [/options/, () => client.listSandboxes(new Map([["label", "team"]])).next()],
      [/sandboxId/, () => client.listSnapshots({ sandboxId: box }).next()],
      [/an id or a name/, () => client.deleteSandbox(undefined)],
      [/an id or a name/, () => client.deleteSandbox(box)],
      [/path/, () => box.files.exists(["/a"])],
      [/mode/, () => box.files.write("/a", "", { mode: 0o644 })],
      [/recursive/, () => box.files.remove("/a", { recursive: "no" })],
      [/content/, () => box.files.write("/a", undefined)],
      [/content/, () => box.files.write("/a", { a: 1 })],
      [/maxOutput/, () => box.run("true", { maxOutput: -1 })],
      [/callback/, () => box.run("true", { onStdout: [] })],
      [/labels/, () => client.createSandbox({ labels: new Map([["team", "web"]]) })],
      [/ttlMs/, () => client.createSandbox({ ttlMs: NaN })],
    ];
    for (const [message, mistake] of mistakes)
      await rejects(mistake, { name: "TypeError", message });
  },

  async timesAndPaths() {
    await client.getUsage({ from: new Date("2026-01-31T12:00Z") });
    await box.files.stat(Buffer.from("/a"));
  },

  async callbacks() {
    const seen = [];
    const note = async (text) => {
      seen.push("begin");
      await setImmediate();
      seen.push(text);
    };
    await client.createSandbox({}, { onProgress: note });
    await box.run("true", { onStdout: note });
    deepEqual(seen, ["begin", "booting", "begin", "a", "begin", "b"]);
    const onStdout = () => Promise.reject(new RangeError("the sink broke"));
    await rejects(box.run("true", { onStdout }), RangeError);
  },

  async stuckCallback() {
    const abort = new AbortController();
    const onStdout = () => new Promise(() => setImmediate().then(() => abort.abort()));
    await rejects(box.run("true", { onStdout, signal: abort.signal }), { name: "AbortError" });
  },

  async cutOutput(maxOutput, text, raw) {
    const { stdout, stdoutBytes, truncated, stderr } = await box.run("true", { maxOutput });
    deepEqual([stdout, String(stdoutBytes), truncated, stderr], [text, raw, text !== raw, ""]);
  },

  async tilde() {
    await box.files.download("/a", "~/a");
    await box.files.upload("~/a", "/b");
    await box.files.download("/a", "./~");
  },

  async largeFile() {
    await rejects(box.files.readText("/a"), { name: "TooLargeError", message: /64 MiB.*length/ });
    equal((await box.files.read("/a", { length: 65 << 20 })).length, 65 << 20);
  },

  async refusedShare() {
    await rejects(client.shareSnapshot("s"), { name: "ConflictError", paths: ["/a"] });
  },
};

await cases[name](...given.map((text) => JSON.parse(text)));
