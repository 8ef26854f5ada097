// TypeScript's part of test_sdk_habit_rules.py and test_sdk_connection_rules.py: NAME URL
import { deepEqual, equal, ok, rejects } from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import * as sdk from "sandboxer";

const { Sandbox } = sdk;
const [name, url] = process.argv.slice(2);
const client = url && new sdk.Client({ url, token: "t", retries: 0 });
const box = url && new Sandbox({ id: "b" }, client);
const forever = () => sleep(60_000, undefined, { ref: false });

const cases = {
  async list() {
    const found = await Sandbox.list({ client, label: { team: "web" } });
    deepEqual(
      found.map((one) => one.id),
      ["a", "b"],
    );
    equal(JSON.stringify(found), '[{"id":"a"},{"id":"b"}]');
    await found[1].delete();
  },

  async wait() {
    const command = await box.stream("work");
    await rejects(command.wait(200), /timeoutMs/);
    for (const timeoutMs of [200, 0, 50])
      await rejects(command.wait({ timeoutMs }), sdk.WaitTimeoutError);
    equal((await command.wait({ timeoutMs: 60_000 })).stdout, "aé");
    equal((await command.wait()).stdout, "aé");
  },

  async waitForExited() {
    equal((await box.command("c").wait({ timeoutMs: 0 })).stdout, "done");
  },

  async map() {
    const work = async (one, input) => (await sleep(input ? 10 : 150), [input * 2, one.id]);
    const results = await Sandbox.map([0, 1, 2, 3, 4, 5, 6], work, { client, concurrency: 3 });
    deepEqual(
      results.map(([doubled]) => doubled),
      [0, 2, 4, 6, 8, 10, 12],
    );
    equal(new Set(results.map(([, id]) => id)).size, 7);
    deepEqual(await Sandbox.map([], work, { client }), []);
    await rejects(Sandbox.map([1], work, { client, concurrency: 0 }), /concurrency/);
    await rejects(Sandbox.map([1], work, { client, name: "a" }), /takes no name/);
    await rejects(Sandbox.map(work, [1], { client }), /map takes/);
  },

  async failedMap() {
    const work = (_, input) => (input === 2 ? Promise.reject(new RangeError()) : forever());
    await rejects(Sandbox.map(Array(100).keys(), work, { client, concurrency: 3 }), RangeError);
  },

  async interruptedMap() {
    await Sandbox.map(Array(100).keys(), (one, _, signal) => one.run("work", { signal }), {
      client,
      concurrency: 3,
    });
  },

  async handledInterrupt() {
    process.once("SIGINT", () => console.log("handled"));
    await rejects(cases.interruptedMap(), { name: "AbortError" });
  },

  async paths() {
    writeFileSync("a b", "text");
    await box.files.upload(new URL("a b", import.meta.url), "/a");
  },

  async refusals() {
    for (const call of ["run", "start"]) {
      const missing = { name: "InvalidRequestError", field: "cwd", message: /\/nowhere/ };
      await rejects(box[call]("true", { cwd: "/nowhere" }), missing);
      await rejects(box[call]([]), { field: "command", message: '"command" must not be empty' });
      await rejects(box[call]("ls", ["-l"]), { name: "TypeError", message: /options must be/ });
    }
    await rejects(Sandbox.runOnce({ client }), { message: '"memoryMib" is too low' });
  },

  async startsDaemon() {
    const lists = await Promise.all([Sandbox.list(), Sandbox.list()]);
    deepEqual([...lists, await Sandbox.list()], [[], [], []]);
  },

  async failedStart() {
    await rejects(Sandbox.list(), { name: "ConnectionFailedError", message: /sbx up.*no KVM/ });
  },

  async noSbx() {
    await rejects(Sandbox.list(), { name: "ConnectionFailedError", message: /no daemon.*sbx up/ });
  },

  async listHere() {
    console.log(await Sandbox.list().then(() => "listed", String));
  },

  async remote() {
    ok(await client.listSandboxes().next());
  },
};

await cases[name]();
