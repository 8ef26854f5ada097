// Programs that were written for E2B. The argument names one.
import { deepEqual, equal, ok, rejects } from "node:assert/strict";

import { Sandbox as Interpreter } from "@e2b/code-interpreter";
import { CommandExitError, NotFoundError, Sandbox } from "e2b";

const programs = {
  async basics() {
    const box = await Sandbox.create("sandboxer-base", { envs: { A: "b" } });
    equal((await box.commands.run("echo $A")).stdout, "b\n");
    await rejects(box.commands.run("exit 3"), CommandExitError);
    await box.files.write("a/é", "one");
    equal(await (await globalThis.fetch(await box.downloadUrl("a/é"))).text(), "one");
    await rejects(box.files.read("missing"), NotFoundError);
    await box.kill();
    equal(await box.isRunning(), false);
  },

  async interpreter() {
    const box = await Interpreter.create();
    const javascript = { language: "javascript", timeoutMs: 300_000 };
    await box.runCode("const x = await Promise.resolve(6)", javascript);
    equal((await box.runCode("x * 7", javascript)).text, "42");
    ok((await box.runCode("\nnull.a", javascript)).error.traceback.includes(":2"));
    await rejects(box.runCode("for (;;);", { ...javascript, timeoutMs: 2000 }));
    equal((await box.runCode("x", javascript)).text, "6");
    const lines = [];
    await box.runCode("print('a')", { onStdout: ({ line }) => void lines.push(line) });
    deepEqual(lines, ["a\n"]);
    await box.kill();
  },
};

await programs[process.argv[2]]();
